package io.epp.server.admin;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import io.epp.datastore.Clock;
import io.epp.datastore.kubernetes.TokenAuth;
import io.epp.datastore.support.Throttle;
import io.epp.server.metrics.MetricsPage;
import io.prometheus.metrics.expositionformats.PrometheusTextFormatWriter;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Serves {@code /metrics} and any further routes on threads of its own, which write a page no faster than its reader takes it. */
public final class MetricsServer implements AutoCloseable {
    /** The policy is the page's Content-Security-Policy. */
    public record Page(String type, String body, String policy) {}

    /** The routes that are served besides the metrics. */
    public interface Routes {
        /** Returns null for an unknown path. Throws {@link IllegalArgumentException} for a bad query. */
        @Nullable
        Page get(URI uri);

        /** The page at the root, which holds no data and can ask for a token. */
        Page shell();

        /** Whether other hosts are answered when there is no token auth. */
        boolean isOpen();
    }

    /** Only these count as local, because a mesh's sidecar forwards other hosts' requests from 127.0.0.6. */
    private static final Set<String> LOOPBACK = Set.of("127.0.0.1", "0:0:0:0:0:0:0:1");

    /** Any other Host header may mean DNS rebinding: a web page has pointed its own domain at this host. */
    private static final Pattern LOCAL_HOST = Pattern.compile("(localhost|[\\d.]+|\\[[\\p{XDigit}:]+])(:\\d+)?|");

    private static final Logger LOG = LoggerFactory.getLogger(MetricsServer.class);
    private static final int THREADS = 4;
    private static final String BEARER = "Bearer ";

    static {
        // These timeouts are in seconds. Without them, a client that stalls would keep its thread forever.
        System.getProperties().putIfAbsent("sun.net.httpserver.maxReqTime", "30");
        System.getProperties().putIfAbsent("sun.net.httpserver.maxRspTime", "120");
    }

    private final ExecutorService threads = Executors.newFixedThreadPool(THREADS, task -> new Thread(task, "metrics"));
    private final HttpServer server;
    private final MetricsPage metrics;
    private final @Nullable TokenAuth auth;
    private final @Nullable Routes routes;
    private final Throttle warnings = new Throttle(Clock.SYSTEM, Duration.ofMinutes(10));

    public MetricsServer(
            InetSocketAddress address,
            MetricsPage metrics,
            @Nullable HttpsConfigurator tls,
            @Nullable TokenAuth auth,
            @Nullable Routes routes)
            throws IOException {
        this.routes = routes;
        this.metrics = metrics;
        this.auth = auth;
        if (tls == null) {
            server = HttpServer.create(address, 0);
        } else {
            HttpsServer secure = HttpsServer.create(address, 0);
            secure.setHttpsConfigurator(tls);
            server = secure;
        }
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
            answerRoute(exchange);
        } else if (auth == null || admits(auth, exchange)) {
            sendPage(exchange);
        }
        exchange.close();
    }

    private void answerRoute(HttpExchange exchange) throws IOException {
        String path = exchange.getRequestURI().getPath();
        if (routes == null || !(path.equals("/") || path.startsWith("/debug/"))) {
            refuse(exchange, 404, "not found; the metrics are at /metrics");
        } else if (auth == null && !routes.isOpen() && !isLocal(exchange)) {
            refuse(
                    exchange,
                    403,
                    "without token auth this is served only to localhost; use a port-forward, or --open-debug-routes");
        } else if (auth == null || admits(auth, exchange)) {
            Page page;
            try {
                page = routes.get(exchange.getRequestURI());
            } catch (IllegalArgumentException badQuery) {
                refuse(exchange, 400, String.valueOf(badQuery.getMessage()));
                return;
            }
            if (page == null) {
                refuse(
                        exchange,
                        404,
                        "not found; there are /debug/checks, /debug/decisions, /debug/endpoints, /debug/latency, /debug/picker and /debug/pools");
            } else {
                send(exchange, 200, page);
            }
        }
    }

    private static boolean isLocal(HttpExchange exchange) {
        return LOOPBACK.contains(exchange.getRemoteAddress().getAddress().getHostAddress())
                && LOCAL_HOST
                        .matcher(Objects.requireNonNullElse(
                                exchange.getRequestHeaders().getFirst("host"), ""))
                        .matches();
    }

    /** Whether the client may have the page. If not, this method has already sent the refusal. */
    private boolean admits(TokenAuth tokens, HttpExchange exchange) throws IOException {
        String header = Objects.requireNonNullElse(exchange.getRequestHeaders().getFirst("authorization"), "");
        String token = header.regionMatches(true, 0, BEARER, 0, BEARER.length())
                ? header.substring(BEARER.length()).strip()
                : "";
        TokenAuth.Verdict verdict;
        try {
            verdict = tokens.check(token, "/metrics");
        } catch (IOException e) {
            if (warnings.allows("review")) {
                LOG.warn("cannot check tokens for /metrics (--metrics-endpoint-auth): {}", e.getMessage());
            }
            refuse(exchange, 503, "the picker cannot check the token; its log has the cause");
            return false;
        }
        if (verdict == TokenAuth.Verdict.UNAUTHENTICATED) {
            exchange.getResponseHeaders().set("www-authenticate", "Bearer");
            if (routes != null && exchange.getRequestURI().getPath().equals("/")) {
                send(exchange, 401, routes.shell());
            } else {
                refuse(exchange, 401, "a valid Kubernetes bearer token is needed (--metrics-endpoint-auth)");
            }
        } else if (verdict == TokenAuth.Verdict.FORBIDDEN) {
            refuse(exchange, 403, "the token's user needs a ClusterRole with get on the non-resource URL /metrics");
        }
        return verdict == TokenAuth.Verdict.ALLOWED;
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
        send(exchange, status, new Page("text/plain; charset=utf-8", message + "\n", "default-src 'none'"));
    }

    private static void send(HttpExchange exchange, int status, Page page) throws IOException {
        byte[] body = page.body().getBytes(StandardCharsets.UTF_8);
        exchange.getResponseHeaders().set("content-type", page.type());
        exchange.getResponseHeaders().set("content-security-policy", page.policy());
        exchange.getResponseHeaders().set("x-content-type-options", "nosniff");
        exchange.getResponseHeaders().set("cache-control", "no-store");
        exchange.sendResponseHeaders(status, body.length);
        exchange.getResponseBody().write(body);
    }
}
