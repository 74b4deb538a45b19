package io.epp.server.vllm;

import io.epp.server.HttpCaller;
import java.net.http.HttpResponse;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import tools.jackson.databind.node.ObjectNode;

/** A client of an engine, or of a way to one. It sends the API key, and the given headers, with every request. */
record Client(int port, Map<String, String> headers) {
    private static final AtomicInteger REQUESTS = new AtomicInteger();

    Client(int port) {
        this(port, Map.of("authorization", "Bearer " + Setup.KEY));
    }

    Client with(String header, String value) {
        Map<String, String> all = new HashMap<>(headers);
        all.put(header, value);
        return new Client(port, all);
    }

    Answer ask(Api api, ObjectNode body) throws Exception {
        String requestId = "suite-" + REQUESTS.incrementAndGet();
        HttpResponse<String> response = with("x-request-id", requestId).post(api.path, body);
        return new Answer(requestId, response.statusCode(), response.body());
    }

    HttpResponse<String> post(String path, ObjectNode body) throws Exception {
        return new HttpCaller(port).post(path, body.toString(), namesAndValues());
    }

    HttpResponse<String> get(String path) throws Exception {
        return new HttpCaller(port).get(path, namesAndValues());
    }

    private String[] namesAndValues() {
        return headers.entrySet().stream()
                .flatMap(header -> Stream.of(header.getKey(), header.getValue()))
                .toArray(String[]::new);
    }
}
