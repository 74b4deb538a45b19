package io.epp.server.http;

import io.epp.server.request.Headers;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpRequest;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Converts the headers of one hop for the next. */
public final class HopHeaders {
    private static final List<String> OF_ONE_HOP = List.of(
            "connection",
            "keep-alive",
            "proxy-connection",
            "proxy-authorization",
            "te",
            "trailer",
            "transfer-encoding",
            "upgrade",
            "expect");

    private HopHeaders() {}

    public static HttpHeaders passedOn(HttpHeaders received) {
        HttpHeaders headers = received.copy();
        for (String named : received.getAll("connection")) {
            Arrays.stream(named.split(",", -1)).map(String::strip).forEach(headers::remove);
        }
        OF_ONE_HOP.forEach(headers::remove);
        return headers;
    }

    /** Without those that steer a proxy or an engine. */
    public static HttpHeaders forEngines(HttpHeaders received, Headers view, String requestId) {
        HttpHeaders headers = passedOn(received);
        view.toRemove().forEach(headers::remove);
        return headers.set(Headers.REQUEST_ID, requestId);
    }

    public static Headers viewOf(HttpRequest request) {
        return viewOf(request.headers(), Map.of(":method", request.method().name(), ":path", request.uri()));
    }

    public static Headers viewOf(HttpHeaders headers, Map<String, String> pseudoHeaders) {
        Map<String, String> values = new HashMap<>(pseudoHeaders);
        headers.forEach(header -> values.putIfAbsent(header.getKey().toLowerCase(Locale.ROOT), header.getValue()));
        return new Headers(values);
    }
}
