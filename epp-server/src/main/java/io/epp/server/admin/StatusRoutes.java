package io.epp.server.admin;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.epp.server.checks.PoolView;
import io.epp.server.checks.Watchdog;
import io.epp.server.decisions.Decision;
import io.epp.server.decisions.DecisionLog;
import io.netty.handler.codec.http.QueryStringDecoder;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The status page and the debug routes. Any thread. */
public final class StatusRoutes implements MetricsServer.Routes {
    private static final int DEFAULT_DECISIONS = 50;

    private final PoolView view;
    private final DecisionLog decisions;
    private final Watchdog watchdog;
    private final boolean open;
    private final MetricsServer.Page page;

    /** With {@code open}, clients on other hosts are answered even without token auth. */
    public StatusRoutes(PoolView view, DecisionLog decisions, Watchdog watchdog, boolean open) {
        this.view = view;
        this.decisions = decisions;
        this.watchdog = watchdog;
        this.open = open;
        // One document, so that a browser without a token can still get the form that asks for it.
        String style = resource("status.css");
        String script = resource("status.js");
        page = new MetricsServer.Page(
                "text/html; charset=utf-8",
                resource("status.html")
                        .replace("<style></style>", "<style>" + style + "</style>")
                        .replace("<script></script>", "<script>" + script + "</script>"),
                "default-src 'none'; connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'; style-src "
                        + digestOf(style) + "; script-src " + digestOf(script));
    }

    @Override
    public boolean isOpen() {
        return open;
    }

    @Override
    public MetricsServer.Page shell() {
        return page;
    }

    @Override
    public MetricsServer.@Nullable Page get(URI uri) {
        return switch (uri.getPath()) {
            case "/" -> page;
            case "/debug/checks" -> json("checks", FindingJson.listOf(watchdog.findings()));
            case "/debug/endpoints" -> json("endpoints", EndpointJson.listOf(view, decisions));
            case "/debug/decisions" -> json("decisions", decisionsFor(new QueryStringDecoder(uri).parameters()));
            default -> null;
        };
    }

    private static MetricsServer.Page json(String key, List<?> items) {
        return new MetricsServer.Page("application/json", Json.of(Map.of(key, items)), "default-src 'none'");
    }

    private List<DecisionJson> decisionsFor(Map<String, List<String>> query) {
        List<String> ids = query.get("requestId");
        String limit =
                query.getOrDefault("limit", List.of("" + DEFAULT_DECISIONS)).get(0);
        if (!limit.matches("\\d{1,9}")) {
            throw new IllegalArgumentException("limit must be a whole number");
        }
        return decisions
                .decisions()
                .filter(decision ->
                        ids == null || ids.stream().map(Decision::shortened).anyMatch(decision.requestId()::equals))
                .limit(Integer.parseInt(limit))
                .map(DecisionJson::of)
                .toList();
    }

    private static String resource(String name) {
        try (InputStream in = Objects.requireNonNull(StatusRoutes.class.getResourceAsStream(name))) {
            // A browser hashes the text with its line ends normalised.
            return new String(in.readAllBytes(), UTF_8).replace("\r\n", "\n");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static String digestOf(String text) {
        return "'sha256-"
                + Base64.getEncoder()
                        .encodeToString(Hashing.sha256().hashString(text, UTF_8).asBytes()) + "'";
    }
}
