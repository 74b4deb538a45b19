package io.epp.sim.pod;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Talks to a rank with the JDK's client, which shares no code with the pod. */
record PodClient(Address address, Map<String, String> headers) {
    static final String CHAT = "/v1/chat/completions";
    static final String COMPLETIONS = "/v1/completions";
    static final String MESSAGES = "/v1/messages";
    static final String RESPONSES = "/v1/responses";

    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    PodClient(Address address) {
        this(address, Map.of());
    }

    PodClient with(String header, String value) {
        var more = new HashMap<>(headers);
        more.put(header, value);
        return new PodClient(address, more);
    }

    HttpResponse<String> get(String path) throws IOException, InterruptedException {
        return HTTP.send(request(path).build(), BodyHandlers.ofString());
    }

    CompletableFuture<HttpResponse<String>> getAsync(String path) {
        return HTTP.sendAsync(request(path).build(), BodyHandlers.ofString());
    }

    /** Single quotes in the body stand for double ones. */
    HttpResponse<String> post(String path, String body) throws IOException, InterruptedException {
        return HTTP.send(posting(path, body), BodyHandlers.ofString());
    }

    CompletableFuture<HttpResponse<String>> postAsync(String path, String body) {
        return HTTP.sendAsync(posting(path, body), BodyHandlers.ofString());
    }

    /** Returns once the headers are in. Closing the stream disconnects. */
    Stream<String> lines(String path, String body) throws IOException, InterruptedException {
        return HTTP.send(posting(path, body), BodyHandlers.ofLines()).body();
    }

    /** Posts, and reads a reply that must be a success. */
    JsonNode ok(String path, String body) throws IOException, InterruptedException {
        HttpResponse<String> response = post(path, body);
        assertThat(response.statusCode()).as(response.body()).isEqualTo(200);
        return json(response.body());
    }

    int cachedTokens(String path, String body) throws IOException, InterruptedException {
        return ok(path, body).at("/usage/prompt_tokens_details/cached_tokens").intValue();
    }

    static JsonNode json(String text) {
        return JsonMapper.shared().readTree(text);
    }

    private HttpRequest posting(String path, String body) {
        return request(path)
                .POST(BodyPublishers.ofString(body.replace('\'', '"')))
                .build();
    }

    private HttpRequest.Builder request(String path) {
        var request = HttpRequest.newBuilder(URI.create("http://" + address + path));
        headers.forEach(request::header);
        return request;
    }
}
