package io.epp.bench.process;

import io.envoyproxy.envoy.service.ext_proc.v3.BodyResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.ExternalProcessorGrpc;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.StreamedBodyResponse;
import io.epp.server.request.Headers;
import io.grpc.CallOptions;
import io.grpc.ClientCall;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.Status;

/** One request's stream, checked as it goes: a picker that drops response bytes or names no destination fails the run. */
final class Call extends ClientCall.Listener<ProcessingResponse> {
    private static final int BODY_CHUNK_BYTES = 64 * 1024;

    interface Observer {
        /** The gateway could now send the request on. */
        void onForwarded(Call call);

        /** The response's headers, or one of its chunks but the last, came back. */
        void onRelayed(Call call);

        void onEnded(Call call);

        void onFailed(String cause);
    }

    final long dueAt;
    long nextChunkAt;

    private final ClientCall<ProcessingRequest, ProcessingResponse> stream;
    private final Observer observer;
    private int tokensLeft;
    private long bytesOut;
    private boolean hasDestination;
    private boolean ended;

    Call(ManagedChannel channel, long dueAt, Observer observer) {
        stream = channel.newCall(ExternalProcessorGrpc.getProcessMethod(), CallOptions.DEFAULT);
        this.dueAt = dueAt;
        this.observer = observer;
    }

    void start(Script script) {
        byte[] body = script.body();
        tokensLeft = script.chunks() - 1;
        stream.start(this, new Metadata());
        stream.request(Integer.MAX_VALUE);
        stream.sendMessage(Messages.requestHeaders(body.length));
        for (int at = 0; at < body.length; at += BODY_CHUNK_BYTES) {
            stream.sendMessage(Messages.requestChunk(body, at, Math.min(body.length, at + BODY_CHUNK_BYTES)));
        }
    }

    /** Says whether another is to follow. */
    boolean sendChunk() {
        ProcessingRequest chunk = tokensLeft-- > 0 ? Messages.TOKEN : Messages.LAST;
        bytesOut += chunk.getResponseBody().getBody().size();
        stream.sendMessage(chunk);
        return tokensLeft >= 0;
    }

    void cancel() {
        ended = true;
        stream.cancel("the measurement is over", null);
    }

    @Override
    public void onMessage(ProcessingResponse reply) {
        if (ended) {
            return;
        }
        switch (reply.getResponseCase()) {
            case REQUEST_HEADERS ->
                hasDestination =
                        reply.getRequestHeaders().getResponse().getHeaderMutation().getSetHeadersList().stream()
                                .anyMatch(set -> set.getHeader().getKey().equals(Headers.DESTINATION));
            case REQUEST_BODY -> onRequestChunk(chunkOf(reply.getRequestBody()));
            case RESPONSE_HEADERS -> observer.onRelayed(this);
            case RESPONSE_BODY -> onResponseChunk(chunkOf(reply.getResponseBody()));
            default -> observer.onFailed("it answered " + reply);
        }
    }

    @Override
    public void onClose(Status status, Metadata trailers) {
        if (!ended) {
            observer.onFailed("a stream ended early, with " + status);
        }
    }

    private void onRequestChunk(StreamedBodyResponse chunk) {
        if (!hasDestination) {
            observer.onFailed("it named no destination");
        } else if (chunk.getEndOfStream()) {
            stream.sendMessage(Messages.RESPONSE_HEADERS);
            observer.onForwarded(this);
        }
    }

    private void onResponseChunk(StreamedBodyResponse chunk) {
        bytesOut -= chunk.getBody().size();
        if (!chunk.getEndOfStream()) {
            observer.onRelayed(this);
        } else if (bytesOut != 0) {
            observer.onFailed("a response came back " + bytesOut + " bytes short");
        } else {
            ended = true;
            stream.halfClose();
            observer.onEnded(this);
        }
    }

    private static StreamedBodyResponse chunkOf(BodyResponse body) {
        return body.getResponse().getBodyMutation().getStreamedResponse();
    }
}
