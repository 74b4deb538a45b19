package io.epp.sim.load;

import com.google.protobuf.ByteString;
import io.envoyproxy.envoy.service.ext_proc.v3.BodyResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.HeadersResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.ImmediateResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse.ResponseCase;
import io.envoyproxy.envoy.service.ext_proc.v3.StreamedBodyResponse;
import io.epp.datastore.Address;
import io.grpc.ClientCall;
import io.grpc.Metadata;
import io.grpc.Status;
import io.netty.channel.EventLoopGroup;
import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.EmptyHttpHeaders;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaderValues;
import io.netty.handler.codec.http.HttpHeaders;

/**
 * One request's ext-proc stream and its call to the engine, all on one loop. The picker must answer in the order
 * request headers, request body, response headers, response body. Only what it returns goes on, to the engine and to
 * the client, so a picker that loses bytes fails the request.
 */
final class ExtProcExchange extends ClientCall.Listener<ProcessingResponse> implements ResponseListener {
    private static final String DESTINATION = "x-gateway-destination-endpoint";
    private static final int CHUNK_BYTES = 64 << 10;

    private final ClientCall<ProcessingRequest, ProcessingResponse> stream;
    private final Address picker;
    private final EventLoopGroup loop;
    private final String path;
    private final ResponseReader client;
    private final HttpHeaders requestHeaders =
            new DefaultHttpHeaders().set(HttpHeaderNames.CONTENT_TYPE, HttpHeaderValues.APPLICATION_JSON);

    private ResponseCase expected = ResponseCase.REQUEST_HEADERS;
    private ByteString requestBody = ByteString.EMPTY;
    private Runnable closeEngineCall = () -> {};
    private HttpHeaders responseHeaders = EmptyHttpHeaders.INSTANCE;
    private int responseStatus;
    private boolean ended;

    ExtProcExchange(
            ClientCall<ProcessingRequest, ProcessingResponse> stream,
            Address picker,
            EventLoopGroup loop,
            String path,
            ResponseReader client) {
        this.stream = stream;
        this.picker = picker;
        this.loop = loop;
        this.path = path;
        this.client = client;
    }

    void start(byte[] body) {
        stream.start(this, new Metadata());
        stream.request(Integer.MAX_VALUE);
        stream.sendMessage(ExtProcMessages.requestHeaders(path, requestHeaders));
        int from = 0;
        do {
            int to = Math.min(from + CHUNK_BYTES, body.length);
            stream.sendMessage(ExtProcMessages.requestChunk(body, from, to));
            from = to;
        } while (from < body.length);
    }

    @Override
    public void onMessage(ProcessingResponse message) {
        if (ended) {
            return;
        }
        ResponseCase kind = message.getResponseCase();
        try {
            if (kind == ResponseCase.IMMEDIATE_RESPONSE) {
                onRefusal(message.getImmediateResponse());
            } else if (kind != expected) {
                onFailure("the picker sent " + kind + " when " + expected + " was due");
            } else if (kind == ResponseCase.REQUEST_HEADERS) {
                onRequestHeadersReturned(message.getRequestHeaders());
            } else if (kind == ResponseCase.REQUEST_BODY) {
                onRequestChunkReturned(streamedChunk(message.getRequestBody()));
            } else if (kind == ResponseCase.RESPONSE_HEADERS) {
                onResponseHeadersReturned(message.getResponseHeaders());
            } else {
                onResponseChunkReturned(streamedChunk(message.getResponseBody()));
            }
        } catch (IllegalArgumentException e) {
            onFailure("the picker's reply cannot be used: " + e.getMessage());
        }
    }

    @Override
    public void onClose(Status status, Metadata trailers) {
        String description = status.getDescription() == null ? "" : " (" + status.getDescription() + ")";
        onFailure("the stream to the picker at " + picker + " ended early with " + status.getCode() + description);
    }

    @Override
    public void onHeaders(int status, HttpHeaders headers) {
        responseStatus = status;
        responseHeaders = headers;
        relay(ExtProcMessages.responseHeaders(status, headers));
    }

    @Override
    public void onChunk(byte[] bytes, boolean last) {
        relay(ExtProcMessages.responseChunk(bytes, last));
    }

    @Override
    public void onFailure(String cause) {
        if (!ended) {
            end();
            client.onFailure(cause);
        }
    }

    private void onRequestHeadersReturned(HeadersResponse reply) {
        ExtProcMessages.apply(reply.getResponse().getHeaderMutation(), requestHeaders);
        expected = ResponseCase.REQUEST_BODY;
    }

    private void onRequestChunkReturned(StreamedBodyResponse chunk) {
        requestBody = requestBody.concat(chunk.getBody());
        if (!chunk.getEndOfStream()) {
            return;
        }
        String destinations = requestHeaders.get(DESTINATION);
        if (destinations == null) {
            onFailure("the picker did not set " + DESTINATION);
            return;
        }
        Address first = Address.parse(destinations.split(",", 2)[0].strip());
        client.routedTo(first);
        expected = ResponseCase.RESPONSE_HEADERS;
        closeEngineCall = HttpCall.post(loop, first, path, requestHeaders, requestBody.toByteArray(), this);
        requestBody = ByteString.EMPTY;
    }

    private void onResponseHeadersReturned(HeadersResponse reply) {
        if (responseStatus == 0) {
            onFailure("the picker answered response headers that were not yet sent");
            return;
        }
        ExtProcMessages.apply(reply.getResponse().getHeaderMutation(), responseHeaders);
        expected = ResponseCase.RESPONSE_BODY;
        client.onHeaders(responseStatus, responseHeaders);
    }

    private void onResponseChunkReturned(StreamedBodyResponse chunk) {
        if (chunk.getEndOfStream()) {
            end();
        }
        client.onChunk(chunk.getBody().toByteArray(), chunk.getEndOfStream());
    }

    private void onRefusal(ImmediateResponse refusal) {
        end();
        client.onHeaders(refusal.getStatus().getCodeValue(), EmptyHttpHeaders.INSTANCE);
        client.onChunk(refusal.getBody().toByteArray(), true);
    }

    private void relay(ProcessingRequest message) {
        if (!ended) {
            stream.sendMessage(message);
        }
    }

    private void end() {
        ended = true;
        closeEngineCall.run();
        stream.halfClose();
    }

    private static StreamedBodyResponse streamedChunk(BodyResponse reply) {
        if (!reply.getResponse().getBodyMutation().hasStreamedResponse()) {
            throw new IllegalArgumentException("a body reply in full-duplex mode needs a streamed_response");
        }
        return reply.getResponse().getBodyMutation().getStreamedResponse();
    }
}
