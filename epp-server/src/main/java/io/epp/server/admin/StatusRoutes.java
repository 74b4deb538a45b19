package io.epp.server.admin;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.google.common.collect.Streams;
import io.epp.datastore.Clock;
import io.epp.datastore.Endpoint;
import io.epp.server.checks.Finding;
import io.epp.server.checks.PoolView;
import io.epp.server.pool.Pool;
import io.epp.server.pool.PoolSettings;
import io.epp.server.pool.PoolStatus;
import io.epp.server.pool.Pools;
import io.epp.server.support.Version;
import io.netty.handler.codec.http.QueryStringDecoder;
import java.net.URI;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The status page and the debug routes. Any thread. */
public final class StatusRoutes implements MetricsServer.Routes {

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

    /**
     * This process, as {@code /debug/picker} gives it.
     *
     * @param decisionsKept by each pool; 0 while there is no pool
     */
    private record PickerJson(
            String version,
            String state,
            String preflight,
            String startedAt,
            double uptimeSeconds,
            int decisionsKept) {}

    private final MetricsServer.Page page = StatusPage.assemble();
    private final DecisionFinder decisions = new DecisionFinder();
    private final Instant startedAt = Instant.now();
    private final Pools pools;
    private final PoolSettings settings;
    private final Supplier<PickerState> state;
    private final Clock clock;
    private final long startNanos;
    private final boolean open;

    /** With {@code open}, clients on other hosts are answered even without token auth. */
    public StatusRoutes(Pools pools, PoolSettings settings, Supplier<PickerState> state, Clock clock, boolean open) {
        this.pools = pools;
        this.settings = settings;
        this.state = state;
        this.clock = clock;
        this.open = open;
        startNanos = clock.nanos();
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
            case "/debug/picker" -> json("picker", picker());
            case "/debug/latency" ->
                json(
                        "latency",
                        ofEach(
                                        query,
                                        pool -> Stream.of(LatencyJson.of(
                                                pool, settings.bodies().targets())))
                                .toList());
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
            case "/debug/decisions" ->
                json(
                        "decisions",
                        decisions.find(
                                ofEach(
                                        query,
                                        pool -> pool.services().decisions().decisions()),
                                query));
            default -> null;
        };
    }

    private PickerJson picker() {
        return new PickerJson(
                Version.CURRENT,
                Json.lowerCase(state.get()),
                Json.lowerCase(settings.preflight()),
                startedAt.toString(),
                (double) (clock.nanos() - startNanos) / 1e9,
                pools.running().stream()
                        .mapToInt(pool -> pool.services().decisions().size())
                        .max()
                        .orElse(0));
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

    private static MetricsServer.Page json(String key, Object value) {
        return new MetricsServer.Page("application/json", Json.of(Map.of(key, value)), "default-src 'none'");
    }
}
