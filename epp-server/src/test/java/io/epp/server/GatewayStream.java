package io.epp.server;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import io.envoyproxy.envoy.config.core.v3.HeaderMap;
import io.envoyproxy.envoy.config.core.v3.HeaderValue;
import io.envoyproxy.envoy.config.core.v3.Metadata;
import io.envoyproxy.envoy.extensions.filters.http.ext_proc.v3.ProcessingMode.BodySendMode;
import io.envoyproxy.envoy.service.ext_proc.v3.BodyResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.ExternalProcessorGrpc;
import io.envoyproxy.envoy.service.ext_proc.v3.HeaderMutation;
import io.envoyproxy.envoy.service.ext_proc.v3.HttpBody;
import io.envoyproxy.envoy.service.ext_proc.v3.HttpHeaders;
import io.envoyproxy.envoy.service.ext_proc.v3.HttpTrailers;
import io.envoyproxy.envoy.service.ext_proc.v3.ImmediateResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.ProtocolConfiguration;
import io.envoyproxy.envoy.service.ext_proc.v3.StreamedBodyResponse;
import io.grpc.Channel;
import io.grpc.Status;
import io.grpc.stub.ClientCallStreamObserver;
import io.grpc.stub.StreamObserver;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.stream.Collectors;

/** The gateway's end of one ext-proc stream, driven message by message. */
final class GatewayStream implements StreamObserver<ProcessingResponse> {
    static final String DESTINATION = "x-gateway-destination-endpoint";
    static final String CHAT = "/v1/chat/completions";
    static final String COMPLETIONS = "/v1/completions";

    private final BlockingQueue<Object> received = new LinkedBlockingQueue<>();
    private final ClientCallStreamObserver<ProcessingRequest> call;
    private ProcessingRequest.Builder next = ProcessingRequest.newBuilder();

    GatewayStream(Channel channel) {
        call = (ClientCallStreamObserver<ProcessingRequest>)
                ExternalProcessorGrpc.newStub(channel).process(this);
        modes(BodySendMode.FULL_DUPLEX_STREAMED);
    }

    static String completion(String prompt) {
        return "{\"model\":\"m\",\"prompt\":\"" + prompt + "\"}";
    }

    static String chat(String... contents) {
        List<String> messages = new ArrayList<>();
        for (String content : contents) {
            String role = messages.size() % 2 == 0 ? "user" : "assistant";
            messages.add("{\"role\":\"" + role + "\",\"content\":\"" + content + "\"}");
        }
        return "{\"model\":\"m\",\"messages\":[" + String.join(",", messages) + "]}";
    }

    static Map<String, String> setBy(HeaderMutation mutation) {
        return mutation.getSetHeadersList().stream()
                .collect(Collectors.toMap(
                        option -> option.getHeader().getKey(),
                        option -> option.getHeader().getRawValue().toStringUtf8()));
    }

    /** Null announces nothing, as an old Envoy does. */
    GatewayStream modes(BodySendMode mode) {
        if (mode == null) {
            next.clearProtocolConfig();
        } else {
            next.setProtocolConfig(
                    ProtocolConfiguration.newBuilder().setRequestBodyMode(mode).setResponseBodyMode(mode));
        }
        return this;
    }

    /** The message that the next call will complete and send. */
    ProcessingRequest.Builder draft() {
        return next;
    }

    GatewayStream metadata(String namespace, String key, Value value) {
        next.setMetadataContext(Metadata.newBuilder()
                .putFilterMetadata(
                        namespace, Struct.newBuilder().putFields(key, value).build()));
        return this;
    }

    GatewayStream headers(String path, String... more) {
        next.setRequestHeaders(headersOf(false, ":path", path, more));
        return send();
    }

    GatewayStream get(String path, String... more) {
        next.setRequestHeaders(headersOf(true, ":path", path, more));
        return send();
    }

    GatewayStream body(String text, boolean end) {
        next.setRequestBody(
                HttpBody.newBuilder().setBody(ByteString.copyFromUtf8(text)).setEndOfStream(end));
        return send();
    }

    GatewayStream trailers() {
        next.setRequestTrailers(HttpTrailers.getDefaultInstance());
        return send();
    }

    GatewayStream responseHeaders(int status, String contentType) {
        next.setResponseHeaders(headersOf(false, ":status", "" + status, "content-type", contentType));
        return send();
    }

    GatewayStream responseBody(ByteString bytes, boolean end) {
        next.setResponseBody(HttpBody.newBuilder().setBody(bytes).setEndOfStream(end));
        return send();
    }

    GatewayStream responseBody(String text, boolean end) {
        return responseBody(ByteString.copyFromUtf8(text), end);
    }

    GatewayStream responseTrailers() {
        next.setResponseTrailers(HttpTrailers.getDefaultInstance());
        return send();
    }

    void cancel() {
        call.cancel("the client left", null);
    }

    /** Half-closes, and gives the replies not yet read once the picker has closed with OK. */
    List<ProcessingResponse> finish() throws InterruptedException {
        call.onCompleted();
        List<ProcessingResponse> rest = new ArrayList<>();
        Object item = take();
        for (; item instanceof ProcessingResponse reply; item = take()) {
            rest.add(reply);
        }
        assertThat(item).isEqualTo(Status.OK);
        return rest;
    }

    ProcessingResponse reply() throws InterruptedException {
        Object item = take();
        assertThat(item).isInstanceOf(ProcessingResponse.class);
        return (ProcessingResponse) item;
    }

    /** The next reply must answer the request headers. */
    HeaderMutation headerChanges() throws InterruptedException {
        ProcessingResponse reply = reply();
        assertThat(reply.hasRequestHeaders()).as("%s", reply).isTrue();
        return reply.getRequestHeaders().getResponse().getHeaderMutation();
    }

    String destination() throws InterruptedException {
        return setBy(headerChanges()).get(DESTINATION);
    }

    /** The next reply must hand back a chunk in that direction. */
    StreamedBodyResponse chunk(Function<ProcessingResponse, BodyResponse> direction) throws InterruptedException {
        ProcessingResponse reply = reply();
        var mutation = direction.apply(reply).getResponse().getBodyMutation();
        assertThat(mutation.hasStreamedResponse()).as("%s", reply).isTrue();
        assertThat(mutation.getStreamedResponse().getBody().size()).isLessThanOrEqualTo(62_000);
        return mutation.getStreamedResponse();
    }

    /** The request body, up to its end flag. */
    String returnedBody() throws InterruptedException {
        ByteString whole = ByteString.EMPTY;
        StreamedBodyResponse chunk;
        do {
            chunk = chunk(ProcessingResponse::getRequestBody);
            whole = whole.concat(chunk.getBody());
        } while (!chunk.getEndOfStream());
        return whole.toStringUtf8();
    }

    /** The next reply must be a refusal, after which the picker closes with OK. */
    ImmediateResponse refusal() throws InterruptedException {
        ProcessingResponse reply = reply();
        assertThat(reply.hasImmediateResponse()).as("%s", reply).isTrue();
        assertThat(take()).isEqualTo(Status.OK);
        return reply.getImmediateResponse();
    }

    private Object take() throws InterruptedException {
        return received.poll(60, TimeUnit.SECONDS);
    }

    private GatewayStream send() {
        call.onNext(next.build());
        next = ProcessingRequest.newBuilder();
        return this;
    }

    private static HttpHeaders headersOf(boolean end, String name, String value, String... more) {
        // Some gateways put pseudo-headers in value rather than raw_value.
        var map = HeaderMap.newBuilder()
                .addHeaders(HeaderValue.newBuilder().setKey(name).setValue(value));
        for (int i = 0; i < more.length; i += 2) {
            map.addHeaders(HeaderValue.newBuilder().setKey(more[i]).setRawValue(ByteString.copyFromUtf8(more[i + 1])));
        }
        return HttpHeaders.newBuilder().setHeaders(map).setEndOfStream(end).build();
    }

    @Override
    public void onNext(ProcessingResponse reply) {
        received.add(reply);
    }

    @Override
    public void onError(Throwable cause) {
        received.add(Status.fromThrowable(cause));
    }

    @Override
    public void onCompleted() {
        received.add(Status.OK);
    }
}
