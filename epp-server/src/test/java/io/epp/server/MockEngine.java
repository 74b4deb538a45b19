package io.epp.server;

import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpServer;
import io.epp.datastore.Address;
import io.epp.server.models.ModelPoller;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** A model server on loopback whose metrics and answers the test dictates, and which keeps what it was sent. */
final class MockEngine implements AutoCloseable {
    static final String IDLE = page(0, "vllm:kv_cache_usage_perc 0");

    record Seen(Headers headers, byte[] body, int clientPort) {
        String text() {
            return new String(body, StandardCharsets.UTF_8);
        }

        JsonNode json() {
            return JsonMapper.shared().readTree(body);
        }
    }

    final List<Seen> seen = new CopyOnWriteArrayList<>();
    final Address address;

    /** Null makes {@code /metrics} hang. */
    volatile String metrics = IDLE;

    volatile HttpHandler answer = exchange -> send(exchange, "{}");

    /** Answers the picker's own calls for the model list. */
    volatile HttpHandler models = exchange -> send(exchange, 404, "{}");

    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final HttpServer server;

    MockEngine(String ip) throws IOException {
        this(ip, 0);
    }

    MockEngine(String ip, int port) throws IOException {
        this(ip, HttpServer.create(new InetSocketAddress(ip, port), 0));
    }

    MockEngine(String ip, HttpServer bound) {
        server = bound;
        server.setExecutor(threads);
        server.createContext("/metrics", exchange -> {
            String page = metrics;
            if (page == null) {
                await(new CountDownLatch(1));
            }
            send(exchange, page);
        });
        server.createContext("/", exchange -> {
            if (ModelPoller.USER_AGENT.equals(exchange.getRequestHeaders().getFirst("user-agent"))) {
                models.handle(exchange);
                return;
            }
            seen.add(new Seen(
                    exchange.getRequestHeaders(),
                    exchange.getRequestBody().readAllBytes(),
                    exchange.getRemoteAddress().getPort()));
            answer.handle(exchange);
        });
        server.start();
        address = new Address(ip, server.getAddress().getPort());
    }

    static String page(int waiting, String kvLine) {
        return "vllm:num_requests_waiting " + waiting + "\nvllm:num_requests_running 0\n" + kvLine + "\n";
    }

    Seen last() {
        return seen.get(seen.size() - 1);
    }

    static void send(HttpExchange exchange, String body) throws IOException {
        send(exchange, 200, body);
    }

    static void send(HttpExchange exchange, int status, String body) throws IOException {
        byte[] bytes = body.getBytes(StandardCharsets.UTF_8);
        exchange.sendResponseHeaders(status, bytes.length);
        exchange.getResponseBody().write(bytes);
        exchange.close();
    }

    static void await(CountDownLatch latch) throws IOException {
        try {
            latch.await();
        } catch (InterruptedException e) {
            throw new IOException("the engine was closed", e);
        }
    }

    @Override
    public void close() {
        threads.shutdownNow();
        server.stop(0);
    }
}
