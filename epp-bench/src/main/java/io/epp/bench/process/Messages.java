package io.epp.bench.process;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.envoyproxy.envoy.extensions.filters.http.ext_proc.v3.ProcessingMode.BodySendMode;
import io.envoyproxy.envoy.service.ext_proc.v3.HttpBody;
import io.envoyproxy.envoy.service.ext_proc.v3.HttpHeaders;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.envoyproxy.envoy.service.ext_proc.v3.ProtocolConfiguration;
import java.util.UUID;

/** What Envoy sends in full-duplex mode, for a streamed chat completion from vLLM. */
public final class Messages {
    private static final String EVENT =
            "data: {\"id\":\"chatcmpl-8f14e45fceea167a5a36dedd4bea2543\",\"object\":\"chat.completion.chunk\","
                    + "\"created\":1781000400,\"model\":\"" + Script.MODEL + "\",\"choices\":";

    public static final ProcessingRequest TOKEN = responseChunk(
            EVENT + "[{\"index\":0,\"delta\":{\"content\":\" token\"},\"logprobs\":null,\"finish_reason\":null}]}\n\n",
            false);
    static final ProcessingRequest LAST = responseChunk(
            EVENT
                    + "[],\"usage\":{\"prompt_tokens\":500,\"total_tokens\":700,\"completion_tokens\":200}}\n\ndata: [DONE]\n\n",
            true);
    static final ProcessingRequest RESPONSE_HEADERS = ProcessingRequest.newBuilder()
            .setResponseHeaders(
                    headers(":status", "200", "server", "uvicorn", "content-type", "text/event-stream; charset=utf-8"))
            .build();

    private Messages() {}

    static ProcessingRequest requestHeaders(int bodyBytes) {
        return ProcessingRequest.newBuilder()
                .setProtocolConfig(ProtocolConfiguration.newBuilder()
                        .setRequestBodyMode(BodySendMode.FULL_DUPLEX_STREAMED)
                        .setResponseBodyMode(BodySendMode.FULL_DUPLEX_STREAMED))
                .setRequestHeaders(headers(
                        ":authority",
                        "gateway",
                        ":path",
                        "/v1/chat/completions",
                        ":method",
                        "POST",
                        ":scheme",
                        "http",
                        "user-agent",
                        "epp-bench",
                        "accept",
                        "application/json",
                        "content-type",
                        "application/json",
                        "content-length",
                        Integer.toString(bodyBytes),
                        "x-forwarded-proto",
                        "http",
                        "x-request-id",
                        UUID.randomUUID().toString()))
                .build();
    }

    static ProcessingRequest requestChunk(byte[] body, int from, int to) {
        return ProcessingRequest.newBuilder()
                .setRequestBody(HttpBody.newBuilder()
                        .setBody(UnsafeByteOperations.unsafeWrap(body, from, to - from))
                        .setEndOfStream(to == body.length))
                .build();
    }

    private static ProcessingRequest responseChunk(String text, boolean last) {
        return ProcessingRequest.newBuilder()
                .setResponseBody(HttpBody.newBuilder()
                        .setBody(ByteString.copyFromUtf8(text))
                        .setEndOfStream(last))
                .build();
    }

    private static HttpHeaders.Builder headers(String... namesAndValues) {
        var headers = HttpHeaders.newBuilder();
        for (int i = 0; i < namesAndValues.length; i += 2) {
            headers.getHeadersBuilder()
                    .addHeadersBuilder()
                    .setKey(namesAndValues[i])
                    .setRawValue(ByteString.copyFromUtf8(namesAndValues[i + 1]));
        }
        return headers;
    }
}
