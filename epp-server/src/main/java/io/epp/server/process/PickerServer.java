package io.epp.server.process;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.net.Transport;
import io.epp.server.admin.StatusRoutes;
import io.epp.server.checks.Watchdog;
import io.epp.server.decisions.Tracing;
import io.epp.server.extproc.ExtProcService;
import io.epp.server.http.Proxy;
import io.epp.server.http.disagg.Forwarder;
import io.epp.server.http.front.Front;
import io.epp.server.metrics.Metrics;
import io.epp.server.pool.Pool;
import io.epp.server.request.BodyLimits;
import io.epp.server.support.Closer;
import io.epp.server.support.SetupException;
import io.epp.server.support.Version;
import io.netty.channel.EventLoopGroup;
import java.util.Objects;
import java.util.random.RandomGenerator;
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
    private final Pool pool;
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
        var listeners = new Listeners(settings.listen(), settings.bodies().shares(), loops, health, clock, closer::own);
        try {
            // This port is first, because the Go pickers' charts have no start-up probe and the rest takes seconds.
            healthPort = listeners.openHealth();
            var bodies = closer.own(new BodyLimits(settings.bodies(), clock));
            pool = closer.own(new Pool(settings.pool(), new Pool.Shared(clock, random, bodies, startTracing())));
            Metrics metrics = pool.metrics();
            metrics.watch(bodies.memory());
            extProc = new ExtProcService(pool.services(), metrics.streams(), loops, settings.extProc());
            grpcPort = listeners.openExtProc(extProc);
            proxy = closer.own(new Proxy(loops, bodies.memory(), clock));
            httpPort = openFront(listeners);
            var routes = new StatusRoutes(
                    pool.view(), pool.services().decisions(), pool.watchdog(), settings.opensDebugRoutes());
            metricsPort = listeners.openMetrics(metrics, pool.connection().metricsAuth(), routes);
        } catch (SetupException | RuntimeException e) {
            close();
            throw e;
        }
        health.follow(pool.connection(), pool.watchdog()::allowsReadiness);
        announce();
    }

    private @Nullable Tracing startTracing() throws SetupException {
        try {
            return settings.tracing() == null ? null : closer.own(new Tracing(settings.tracing()));
        } catch (IllegalArgumentException e) {
            throw SetupException.usage("in the OTEL_ variables: " + e.getMessage());
        }
    }

    private @Nullable Integer openFront(Listeners listeners) throws SetupException {
        Integer port = settings.listen().httpPort();
        if (port == null) {
            return null;
        }
        proxy.exportTo(pool.metrics());
        var forwarder = new Forwarder(
                proxy,
                settings.connector(),
                settings.pool().bodies().parser(),
                pool.metrics().skippedSplits());
        return listeners.openFront(proxy, new Front(forwarder, pool.services(), datastore(), health::isReady), port);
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

    public Watchdog watchdog() {
        return pool.watchdog();
    }

    public Proxy proxy() {
        return proxy;
    }

    public Datastore datastore() {
        return pool.view().datastore();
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
        pool.connection().resign();
        while (clock.nanos() - deadline < 0) {
            Thread.sleep(DRAIN_POLL_MILLIS);
        }
        extProc.refuseNewRequests();
        proxy.refuseNewRequests();
        pool.services().admission().stopQueuing();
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
