package io.epp.server.admin;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.google.common.collect.Streams;
import com.google.common.hash.Hashing;
import io.epp.datastore.Endpoint;
import io.epp.server.checks.Finding;
import io.epp.server.checks.PoolView;
import io.epp.server.decisions.Decision;
import io.epp.server.pool.Pool;
import io.epp.server.pool.PoolStatus;
import io.epp.server.pool.Pools;
import io.netty.handler.codec.http.QueryStringDecoder;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.util.Base64;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The status page and the debug routes. Any thread. */
public final class StatusRoutes implements MetricsServer.Routes {
    private static final int DEFAULT_DECISIONS = 50;

    /** A pool, as {@code /debug/pools} gives it. The port is left out if the pool names none. */
    private record PoolJson(
            String name,
            @JsonInclude(JsonInclude.Include.NON_DEFAULT) int port,
            String state,
            String problem,
            int endpoints,
            long inFlight,
            long failures) {
        static PoolJson of(PoolStatus pool) {
            Pool running = pool.running();
            List<Endpoint> members = running == null
                    ? List.of()
                    : running.view().datastore().snapshot().endpoints();
            long failures = running == null
                    ? 0
                    : running.watchdog().findings().stream()
                            .filter(finding -> finding.status() == Finding.Status.FAIL)
                            .count();
            return new PoolJson(
                    pool.name(),
                    pool.port(),
                    Json.lowerCase(pool.state()),
                    pool.problem(),
                    members.size(),
                    members.stream().mapToLong(Endpoint::inFlight).sum(),
                    failures);
        }
    }

    private final Pools pools;
    private final boolean open;
    private final MetricsServer.Page page;

    /** With {@code open}, clients on other hosts are answered even without token auth. */
    public StatusRoutes(Pools pools, boolean open) {
        this.pools = pools;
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
        Map<String, List<String>> query = new QueryStringDecoder(uri).parameters();
        return switch (uri.getPath()) {
            case "/" -> page;
            case "/debug/pools" ->
                json("pools", statuses(query).map(PoolJson::of).toList());
            case "/debug/checks" -> json("checks", checksFor(query));
            case "/debug/endpoints" ->
                json(
                        "endpoints",
                        ofEach(
                                        query,
                                        pool -> EndpointJson.listOf(
                                                pool.view(), pool.services().decisions())
                                                .stream())
                                .toList());
            case "/debug/decisions" -> json("decisions", decisionsFor(query));
            default -> null;
        };
    }

    private static boolean asksFor(Map<String, List<String>> query, String pool) {
        return query.getOrDefault("pool", List.of(pool)).contains(pool);
    }

    private Stream<PoolStatus> statuses(Map<String, List<String>> query) {
        return Objects.requireNonNullElse(pools.statuses(), List.<PoolStatus>of()).stream()
                .filter(pool -> asksFor(query, pool.name()));
    }

    private <T> Stream<InPool<T>> ofEach(Map<String, List<String>> query, Function<Pool, Stream<T>> items) {
        boolean namesPools = pools.statuses() != null;
        return pools.running().stream()
                .filter(pool -> asksFor(query, pool.name()))
                .flatMap(pool -> items.apply(pool).map(item -> new InPool<>(namesPools ? pool.name() : null, item)));
    }

    /** Without a pool to run them, the checks of the cluster are run here. */
    private List<InPool<FindingJson>> checksFor(Map<String, List<String>> query) {
        PoolView.Cluster cluster = pools.connection().cluster();
        List<Finding> common =
                cluster != null && pools.running().isEmpty() ? cluster.checks().run() : List.of();
        return Streams.concat(
                        FindingJson.listOf(common).stream().map(finding -> new InPool<>(null, finding)),
                        statuses(query)
                                .flatMap(pool -> FindingJson.listOf(pool.findings()).stream()
                                        .map(finding -> new InPool<>(pool.name(), finding))),
                        ofEach(query, pool -> FindingJson.listOf(pool.watchdog().findings()).stream()))
                .toList();
    }

    private static MetricsServer.Page json(String key, List<?> items) {
        return new MetricsServer.Page("application/json", Json.of(Map.of(key, items)), "default-src 'none'");
    }

    private List<InPool<DecisionJson>> decisionsFor(Map<String, List<String>> query) {
        List<String> ids = query.get("requestId");
        String limit =
                query.getOrDefault("limit", List.of("" + DEFAULT_DECISIONS)).get(0);
        if (!limit.matches("\\d{1,9}")) {
            throw new IllegalArgumentException("limit must be a whole number");
        }
        return ofEach(query, pool -> pool.services().decisions().decisions())
                .filter(decision -> ids == null
                        || ids.stream()
                                .map(Decision::shortened)
                                .anyMatch(decision.item().requestId()::equals))
                .sorted(Comparator.comparing(
                                (InPool<Decision> decision) -> decision.item().time())
                        .reversed())
                .limit(Integer.parseInt(limit))
                .map(decision -> new InPool<>(decision.pool(), DecisionJson.of(decision.item())))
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
