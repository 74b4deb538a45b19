package io.epp.server.metrics;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.prometheus.metrics.expositionformats.PrometheusTextFormatWriter;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Serves {@code /metrics} on threads of its own, which write a page no faster than its reader takes it. */
public final class MetricsServer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(MetricsServer.class);
    private static final int THREADS = 4;

    static {
        // Seconds. Without these, a client that stalls keeps its thread for good.
        System.getProperties().putIfAbsent("sun.net.httpserver.maxReqTime", "30");
        System.getProperties().putIfAbsent("sun.net.httpserver.maxRspTime", "120");
    }

    private final ExecutorService threads = Executors.newFixedThreadPool(THREADS, task -> new Thread(task, "metrics"));
    private final HttpServer server;
    private final Metrics metrics;

    public MetricsServer(InetSocketAddress address, Metrics metrics) throws IOException {
        this.metrics = metrics;
        server = HttpServer.create(address, 0);
        server.setExecutor(threads);
        server.createContext("/", this::answer);
        server.start();
    }

    public int port() {
        return server.getAddress().getPort();
    }

    @Override
    public void close() {
        server.stop(0);
        threads.shutdownNow();
    }

    /** An exception makes the server cut the connection, so that half a page is never taken for a whole one. */
    private void answer(HttpExchange exchange) throws IOException {
        if (!exchange.getRequestMethod().equals("GET")) {
            exchange.getResponseHeaders().set("allow", "GET");
            exchange.sendResponseHeaders(405, -1);
        } else if (!exchange.getRequestURI().getPath().equals("/metrics")) {
            refuse(exchange, 404, "not found; the metrics are at /metrics");
        } else {
            sendPage(exchange);
        }
        exchange.close();
    }

    private void sendPage(HttpExchange exchange) throws IOException {
        exchange.getResponseHeaders().set("content-type", PrometheusTextFormatWriter.CONTENT_TYPE);
        exchange.sendResponseHeaders(200, 0);
        try {
            metrics.writePage(exchange.getResponseBody());
        } catch (RuntimeException e) {
            LOG.error("could not render the metrics", e);
            throw e;
        }
    }

    private static void refuse(HttpExchange exchange, int status, String message) throws IOException {
        byte[] body = (message + "\n").getBytes(StandardCharsets.UTF_8);
        exchange.getResponseHeaders().set("content-type", "text/plain; charset=utf-8");
        exchange.sendResponseHeaders(status, body.length);
        exchange.getResponseBody().write(body);
    }
}
