package io.epp.server;

import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpServer;
import io.epp.datastore.Address;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** A model server on loopback whose metrics and answers the test dictates, and which keeps what it was sent. */
final class MockEngine implements AutoCloseable {
    static final String IDLE = page(0, "vllm:kv_cache_usage_perc 0");

    record Seen(Headers headers, byte[] body) {}

    final List<Seen> seen = new CopyOnWriteArrayList<>();
    final Address address;

    /** Null makes {@code /metrics} hang. */
    volatile String metrics = IDLE;

    volatile HttpHandler answer = exchange -> send(exchange, "{}");

    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final HttpServer server;

    MockEngine(String ip) throws IOException {
        this(ip, 0);
    }

    MockEngine(String ip, int port) throws IOException {
        server = HttpServer.create(new InetSocketAddress(ip, port), 0);
        server.setExecutor(threads);
        server.createContext("/metrics", exchange -> {
            String page = metrics;
            if (page == null) {
                await(new CountDownLatch(1));
            }
            send(exchange, page);
        });
        server.createContext("/", exchange -> {
            seen.add(new Seen(
                    exchange.getRequestHeaders(), exchange.getRequestBody().readAllBytes()));
            answer.handle(exchange);
        });
        server.start();
        address = new Address(ip, server.getAddress().getPort());
    }

    static String page(int waiting, String kvLine) {
        return "vllm:num_requests_waiting " + waiting + "\nvllm:num_requests_running 0\n" + kvLine + "\n";
    }

    static void send(HttpExchange exchange, String body) throws IOException {
        byte[] bytes = body.getBytes(StandardCharsets.UTF_8);
        exchange.sendResponseHeaders(200, bytes.length);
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
