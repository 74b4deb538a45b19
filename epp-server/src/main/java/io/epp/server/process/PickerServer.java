package io.epp.server.process;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.net.Transport;
import io.epp.server.admin.StatusRoutes;
import io.epp.server.checks.Watchdog;
import io.epp.server.decisions.Tracing;
import io.epp.server.extproc.ExtProcService;
import io.epp.server.http.Proxy;
import io.epp.server.http.Target;
import io.epp.server.http.disagg.Forwarder;
import io.epp.server.http.disagg.LegObserver;
import io.epp.server.http.front.Front;
import io.epp.server.metrics.MetricsPage;
import io.epp.server.metrics.PickerMetrics;
import io.epp.server.pool.Pool;
import io.epp.server.pool.PoolResources;
import io.epp.server.pool.Pools;
import io.epp.server.pool.SharedServices;
import io.epp.server.request.BodyLimits;
import io.epp.server.request.Entrance;
import io.epp.server.support.Closer;
import io.epp.server.support.SetupException;
import io.epp.server.support.Version;
import io.netty.channel.EventLoopGroup;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.random.RandomGenerator;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A running picker: all its parts, wired by hand and closed in reverse order. */
public final class PickerServer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(PickerServer.class);
    private static final int MAX_LOOPS = 8;
    static final long DRAIN_POLL_MILLIS = 20;

    private final ServerSettings settings;
    private final Clock clock;
    private final Closer closer = new Closer();
    private final HealthService health = new HealthService();
    private final Pools pools;
    private final ExtProcService extProc;
    private final Proxy proxy;
    private final @Nullable Integer httpPort;
    private final int grpcPort;
    private final int healthPort;
    private final int metricsPort;

    /** Returns once every port is open. A pool on Kubernetes may still be loading. */
    public PickerServer(ServerSettings settings, Clock clock, RandomGenerator random) throws SetupException {
        this.settings = settings;
        this.clock = clock;
        settings.notices().forEach(LOG::warn);
        EventLoopGroup loops = closer.newLoops("ext-proc", MAX_LOOPS);
        var listeners = new Listeners(settings, loops, health, clock, closer::own);
        try {
            // This port is first, because the Go pickers' charts have no start-up probe and the rest takes seconds.
            healthPort = listeners.openHealth();
            var bodies = closer.own(new BodyLimits(settings.bodies(), clock));
            var metrics = new PickerMetrics(clock, Version.CURRENT);
            var resources = closer.own(new PoolResources(
                    settings.pool(), settings.pool().discovery().namesPools(), metrics, clock));
            pools = closer.own(Pools.start(
                    settings.pool(),
                    new SharedServices(settings.pool(), resources, bodies, startTracing(), random, closer)));
            metrics.include(() -> pools().running().stream()
                    .collect(Collectors.toMap(pool -> pools().statuses() == null ? "" : pool.name(), Pool::metrics)));

            var entrance = new Entrance(
                    pools.byModel(), bodies, settings.pool().bodies().parser(), clock);
            extProc = new ExtProcService(entrance, metrics.streams(), loops, settings.extProc());
            listeners.loadCertificate();
            int asked = settings.listen().grpcPort();
            Integer shared = settings.listen().sharedPort();
            boolean isOnePort = Objects.equals(shared, asked);
            grpcPort = listeners.openExtProc(
                    extProc, isOnePort ? pools.byModel() : pools.onPort(asked), "--grpc-port", asked);
            if (shared != null && !isOnePort) {
                listeners.openExtProc(extProc, pools.byModel(), "--shared-port", shared);
            }

            proxy = closer.own(new Proxy(loops, bodies.memory(), settings.legs().lentAuthorization(), clock));
            httpPort = openFront(listeners, entrance, metrics);
            metricsPort = listeners.openMetrics(
                    metrics,
                    pools.connection().metricsAuth(),
                    new StatusRoutes(pools, settings.pool(), health::state, clock, settings.opensDebugRoutes()));
            // This is last, so that no pool can take one of the ports above.
            pools.serveOn(closer.own(new PoolPorts(listeners, extProc, pools, grpcPort, shared)));
        } catch (SetupException | RuntimeException e) {
            close();
            throw e;
        }
        health.follow(pools.connection(), pools::allowsReadiness);
        announce();
    }

    private @Nullable Tracing startTracing() throws SetupException {
        try {
            return settings.tracing() == null ? null : closer.own(new Tracing(settings.tracing()));
        } catch (IllegalArgumentException e) {
            throw SetupException.usage("in the OTEL_ variables: " + e.getMessage());
        }
    }

    private @Nullable Integer openFront(Listeners listeners, Entrance entrance, MetricsPage metrics)
            throws SetupException {
        Integer port = settings.listen().httpPort();
        if (port == null) {
            return null;
        }
        proxy.exportTo(metrics);
        var forwarder = new Forwarder(
                proxy, settings.legs(), settings.pool().bodies().parser(), metrics.skippedSplits(), LegObserver.NONE);
        return listeners.openFront(proxy, new Front(forwarder, entrance, this::allPorts, health::isReady), port);
    }

    /** The pools take turns, so that one whose engines hang cannot keep the others' from being asked. */
    private List<Target> allPorts() {
        return pools.running().stream()
                .flatMap(pool -> pool.view().datastore().snapshot().endpoints().stream()
                        .map(endpoint -> Map.entry(
                                endpoint.slot(),
                                new Target(
                                        endpoint.address(),
                                        null,
                                        0,
                                        pool.services().access().get().tls()))))
                .sorted(Map.Entry.comparingByKey())
                .map(Map.Entry::getValue)
                .distinct()
                .toList();
    }

    public Pools pools() {
        return pools;
    }

    public int grpcPort() {
        return grpcPort;
    }

    public int healthPort() {
        return healthPort;
    }

    public int metricsPort() {
        return metricsPort;
    }

    public int httpPort() {
        return Objects.requireNonNull(httpPort, "there is no --http-port");
    }

    /** The first pool's. */
    public Watchdog watchdog() {
        return pools.running().get(0).watchdog();
    }

    public Proxy proxy() {
        return proxy;
    }

    /** The first pool's. */
    public Datastore datastore() {
        return pools.running().get(0).view().datastore();
    }

    /**
     * Turns unready but serves on, with discovery and scraping still running, while gateways move away. Then refuses
     * new requests, and returns once the open ones have ended.
     */
    public void drain() throws InterruptedException {
        long deadline = clock.nanos() + settings.drainTimeout().toNanos();
        health.startDraining();
        LOG.info(
                "draining: new requests are served for {} ms more (--drain-timeout)",
                settings.drainTimeout().toMillis());
        pools.connection().resign();
        while (clock.nanos() - deadline < 0) {
            Thread.sleep(DRAIN_POLL_MILLIS);
        }
        extProc.refuseNewRequests();
        proxy.refuseNewRequests();
        pools.running().forEach(pool -> pool.services().admission().stopQueuing());
        LOG.info("stopping once {} open requests have ended", openRequests());
        while (openRequests() > 0) {
            Thread.sleep(DRAIN_POLL_MILLIS);
        }
    }

    private int openRequests() {
        return extProc.openRequests() + proxy.openRequests();
    }

    @Override
    public void close() {
        closer.close();
    }

    private void announce() {
        LOG.atInfo()
                .addKeyValue("version", Version.CURRENT)
                .addKeyValue("grpcPort", grpcPort)
                .addKeyValue("healthPort", healthPort)
                .addKeyValue("metricsPort", metricsPort)
                .addKeyValue("httpPort", httpPort)
                .addKeyValue("tls", settings.listen().secure())
                .addKeyValue("maxBodyBytes", settings.bodies().shares().largestBody())
                .addKeyValue("transport", Transport.name())
                .log("listening");
    }
}
