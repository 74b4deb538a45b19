package io.epp.sim.load;

import static io.envoyproxy.envoy.extensions.filters.http.ext_proc.v3.ProcessingMode.BodySendMode.FULL_DUPLEX_STREAMED;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.envoyproxy.envoy.config.core.v3.HeaderMap;
import io.envoyproxy.envoy.config.core.v3.HeaderValue;
import io.envoyproxy.envoy.config.core.v3.HeaderValueOption;
import io.envoyproxy.envoy.service.ext_proc.v3.HeaderMutation;
import io.envoyproxy.envoy.service.ext_proc.v3.HttpBody;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.envoyproxy.envoy.service.ext_proc.v3.ProtocolConfiguration;
import io.netty.handler.codec.http.HttpHeaders;
import java.util.Locale;

/** Translates between HTTP and ext-proc messages as Envoy does in full-duplex mode. */
final class ExtProcMessages {
    private ExtProcMessages() {}

    static ProcessingRequest requestHeaders(String path, HttpHeaders headers) {
        var map = HeaderMap.newBuilder()
                .addHeaders(header(":method", "POST"))
                .addHeaders(header(":scheme", "http"))
                .addHeaders(header(":authority", "gateway"))
                .addHeaders(header(":path", path));
        var message = ProcessingRequest.newBuilder()
                .setProtocolConfig(ProtocolConfiguration.newBuilder()
                        .setRequestBodyMode(FULL_DUPLEX_STREAMED)
                        .setResponseBodyMode(FULL_DUPLEX_STREAMED));
        message.getRequestHeadersBuilder().setHeaders(withAll(map, headers));
        return message.build();
    }

    static ProcessingRequest requestChunk(byte[] body, int from, int to) {
        return ProcessingRequest.newBuilder()
                .setRequestBody(chunk(UnsafeByteOperations.unsafeWrap(body, from, to - from), to == body.length))
                .build();
    }

    static ProcessingRequest responseHeaders(int status, HttpHeaders headers) {
        var map = HeaderMap.newBuilder().addHeaders(header(":status", Integer.toString(status)));
        var message = ProcessingRequest.newBuilder();
        message.getResponseHeadersBuilder().setHeaders(withAll(map, headers));
        return message.build();
    }

    static ProcessingRequest responseChunk(byte[] bytes, boolean last) {
        return ProcessingRequest.newBuilder()
                .setResponseBody(chunk(UnsafeByteOperations.unsafeWrap(bytes), last))
                .build();
    }

    /** Removals come first, and a set overwrites. */
    static void apply(HeaderMutation mutation, HttpHeaders headers) {
        mutation.getRemoveHeadersList().forEach(headers::remove);
        for (HeaderValueOption option : mutation.getSetHeadersList()) {
            HeaderValue header = option.getHeader();
            if (!header.getKey().startsWith(":")) {
                headers.set(header.getKey(), header.getRawValue().toStringUtf8());
            }
        }
    }

    private static HeaderMap.Builder withAll(HeaderMap.Builder map, HttpHeaders headers) {
        headers.forEach(entry -> map.addHeaders(header(entry.getKey().toLowerCase(Locale.ROOT), entry.getValue())));
        return map;
    }

    private static HeaderValue.Builder header(String name, String value) {
        return HeaderValue.newBuilder().setKey(name).setRawValue(ByteString.copyFromUtf8(value));
    }

    private static HttpBody.Builder chunk(ByteString bytes, boolean last) {
        return HttpBody.newBuilder().setBody(bytes).setEndOfStream(last);
    }
}
