package io.epp.server.extproc;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import io.envoyproxy.envoy.extensions.filters.http.ext_proc.v3.ProcessingMode.BodySendMode;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.epp.server.request.Rejection;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import java.util.concurrent.CompletableFuture;

/**
 * The stream of the second filter, which sends a response's chunks in STREAMED mode. The picker ends it after the first output. In that
 * mode Envoy keeps each chunk until it is answered, and passes on the rest by itself, so no byte is lost.
 */
final class FirstTokenStream implements StreamObserver<ByteString> {
    private final ExtProcService service;
    private final Outbox outbox;
    private final StreamBuffers buffers = StreamBuffers.CURRENT.get();
    private String id = "";

    FirstTokenStream(ExtProcService service, ServerCallStreamObserver<ProcessingResponse> call) {
        this.service = service;
        outbox = new Outbox(call, isBlocked -> {});
        buffers.onAnswerBegun();
        call.setOnCancelHandler(this::onCancelled);
        outbox.flush();
    }

    @Override
    public void onNext(ByteString bytes) {
        try {
            onMessage(ProcessingRequest.parseFrom(bytes));
        } catch (InvalidProtocolBufferException e) {
            onCompleted();
        }
    }

    private void onMessage(ProcessingRequest message) {
        id = id.isEmpty() ? WatchedResponses.idIn(message.getMetadataContext()) : id;
        WatchedResponse response = service.watched().find(id);
        if (!message.hasResponseBody() || isMisconfigured(message)) {
            service.warn("the gateway's first-token filter must send only the response's body, in STREAMED mode");
            onCompleted();
        } else if (response == null) {
            answer(false);
        } else if (response.loop().inEventLoop()) {
            answer(show(message, response));
        } else {
            var unused = CompletableFuture.supplyAsync(() -> show(message, response), response.loop())
                    .thenAcceptAsync(this::answer, service.thisLoop());
        }
    }

    private static boolean isMisconfigured(ProcessingRequest message) {
        return message.hasProtocolConfig()
                && message.getProtocolConfig().getResponseBodyMode() != BodySendMode.STREAMED;
    }

    private boolean show(ProcessingRequest message, WatchedResponse response) {
        try {
            return response.onChunk(message.getResponseBody());
        } catch (RuntimeException fault) {
            service.logFault(fault);
            return false;
        }
    }

    private void answer(boolean wantsMore) {
        outbox.add(Replies.RESPONSE_BODY_UNCHANGED);
        if (wantsMore && hadRoom()) {
            outbox.onMessageHandled();
        } else {
            onCompleted();
        }
    }

    private boolean hadRoom() {
        try {
            buffers.onMessageTaken();
            return true;
        } catch (Rejection noRoom) {
            return false;
        }
    }

    @Override
    public void onCompleted() {
        buffers.close();
        outbox.finish();
        outbox.flush();
    }

    @Override
    public void onError(Throwable cause) {
        onCancelled();
    }

    private void onCancelled() {
        buffers.close();
        outbox.abandon();
    }
}
