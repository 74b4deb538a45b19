package io.epp.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.util.concurrent.CompletableFuture;

/** A client of one port on loopback. */
public record HttpCaller(int port) {
    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    HttpResponse<String> chat(String body, String... headers) throws Exception {
        return post(GatewayStream.CHAT, body, headers);
    }

    public HttpResponse<String> post(String path, String body, String... headers) throws Exception {
        return CLIENT.send(
                request(path, headers).POST(BodyPublishers.ofString(body)).build(), BodyHandlers.ofString());
    }

    public HttpResponse<String> get(String path, String... headers) throws Exception {
        return CLIENT.send(request(path, headers).build(), BodyHandlers.ofString());
    }

    CompletableFuture<HttpResponse<String>> chatLater(String body) {
        return postLater(GatewayStream.CHAT, body, BodyHandlers.ofString());
    }

    public <T> CompletableFuture<HttpResponse<T>> postLater(
            String path, String body, HttpResponse.BodyHandler<T> handler) {
        return CLIENT.sendAsync(
                request(path).POST(BodyPublishers.ofString(body)).build(), handler);
    }

    /** Writes the text on a connection of its own, which the caller reads and closes. */
    Socket raw(String text) throws IOException {
        var socket = new Socket("127.0.0.1", port);
        socket.setSoTimeout(60_000);
        socket.getOutputStream().write(text.getBytes(UTF_8));
        return socket;
    }

    /** All that comes back until the server closes the connection. */
    String converse(String text) throws IOException {
        try (Socket socket = raw(text)) {
            return new String(socket.getInputStream().readAllBytes(), UTF_8);
        }
    }

    static String rawChat(String body, String moreHeaders) {
        return "POST " + GatewayStream.CHAT + " HTTP/1.1\r\nhost: a\r\ncontent-type: application/json\r\n" + moreHeaders
                + "content-length: " + body.getBytes(UTF_8).length + "\r\n\r\n" + body;
    }

    private HttpRequest.Builder request(String path, String... headers) {
        var request = HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path))
                .header("content-type", "application/json");
        return headers.length > 0 ? request.headers(headers) : request;
    }
}
