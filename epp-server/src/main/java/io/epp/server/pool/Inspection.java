package io.epp.server.pool;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.fleet.NamedPool;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.scheduling.config.Config;
import io.epp.server.checks.Check;
import io.epp.server.checks.Finding;
import io.epp.server.checks.PoolView;
import io.epp.server.metrics.Metrics;
import io.epp.server.metrics.MetricsPage;
import io.epp.server.support.Closer;
import io.epp.server.support.SetupException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Starts only what reads the pools, for the doctor. It opens no port, joins no election and writes to no store. */
public final class Inspection implements AutoCloseable {
    private static final Duration LONGEST_WAIT = Duration.ofSeconds(30);
    private static final long POLL_MILLIS = 100;

    /**
     * One of many pools.
     *
     * @param faults what keeps it from being served
     * @param view null if it is missing or cannot start
     */
    public record Inspected(
            String name, List<Finding> faults, @Nullable PoolView view) {}

    private final Closer closer = new Closer();
    private final PoolSettings settings;
    private final PoolResources resources;
    private @Nullable PoolConnection fleet;

    public Inspection(PoolSettings settings) throws SetupException {
        this.settings = settings;
        resources = closer.own(
                new PoolResources(settings, settings.discovery().namesPools(), new MetricsPage(), Clock.SYSTEM));
    }

    public boolean isOfFleet() {
        return resources.isFleet;
    }

    public PoolView onlyPool() throws SetupException {
        return viewOf(settings, null);
    }

    /** Waits for the list of pools, and gives what is found of the cluster itself. */
    public List<Finding> loadFleet() throws SetupException, InterruptedException {
        PoolConnection connection = closer.own(Discovery.startFleet(settings.discovery(), true, resources));
        fleet = connection;
        PoolView.Cluster cluster = connection.cluster();
        long deadline = Clock.SYSTEM.nanos() + LONGEST_WAIT.toNanos();
        while (cluster != null
                && !connection.isLoaded()
                && !cluster.checks().hasProblem()
                && Clock.SYSTEM.nanos() - deadline < 0) {
            Thread.sleep(POLL_MILLIS);
        }
        List<Finding> findings =
                new ArrayList<>(cluster == null ? List.of() : cluster.checks().run());
        if (connection.pools().isEmpty()) {
            findings.add(new Finding(
                    Check.POOL,
                    Finding.Status.FAIL,
                    null,
                    "no pool was found",
                    "check the pools' names or labels, their namespace and --pool-group"));
        }
        return findings;
    }

    /** Call after {@link #loadFleet}. */
    public List<Inspected> pools(@Nullable Integer sharedPort, List<Integer> otherPorts) {
        PoolConnection connection = Objects.requireNonNull(fleet);
        Map<String, Inspected> pools = new LinkedHashMap<>();
        for (NamedPool pool : connection.pools()) {
            String name = pool.name();
            int port = pool.port();
            boolean ownsPort = port != NamedPool.NO_PORT && !Objects.equals(sharedPort, port);
            List<String> claimants = connection.pools().stream()
                    .filter(other -> ownsPort && other.port() == port)
                    .map(NamedPool::name)
                    .toList();
            try {
                PoolView view = viewOf(
                        settings.forPool(name),
                        new FleetMember(
                                pool,
                                connection,
                                () -> settings.config().indexBytes()
                                        / Math.max(1, connection.pools().size())));
                pools.put(
                        name,
                        new Inspected(
                                name,
                                PoolStatus.of(
                                                pool,
                                                claimants,
                                                ownsPort && otherPorts.contains(port)
                                                        ? "the picker uses it for something else"
                                                        : null,
                                                null)
                                        .findings(),
                                view));
            } catch (SetupException e) {
                pools.put(
                        name,
                        new Inspected(
                                name,
                                PoolStatus.broken(pool, String.valueOf(e.getMessage()))
                                        .findings(),
                                null));
            }
        }
        if (settings.discovery().file() == null && connection.isLoaded()) {
            settings.discovery()
                    .cluster()
                    .poolNames()
                    .forEach(name -> pools.putIfAbsent(
                            name, new Inspected(name, PoolStatus.missing(name).findings(), null)));
        }
        return List.copyOf(pools.values());
    }

    private PoolView viewOf(PoolSettings pool, @Nullable FleetMember member) throws SetupException {
        try {
            Config config = closer.own(new ConfigSource(
                            pool, member == null ? pool.config()::indexBytes : member.indexBytes(), Clock.SYSTEM))
                    .current();
            Datastore datastore =
                    member == null ? new Datastore() : member.pool().datastore();
            var metrics = new Metrics(datastore, Clock.SYSTEM, "", pool.labels());
            ReplicaSettings.Store store = pool.replicas().store();
            String storeProblem =
                    store == null ? null : resources.clientOf(store).problem(pool.storeName());
            return new PoolInputs(pool, member, true, config, datastore, metrics, resources, closer)
                    .view(config::policy, Map::of, store == null ? null : () -> storeProblem);
        } catch (InvalidDocumentException e) {
            throw SetupException.usage(String.valueOf(e.getMessage()));
        }
    }

    @Override
    public void close() {
        closer.close();
    }
}
