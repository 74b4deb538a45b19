package io.epp.server;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.net.Transport;
import io.epp.datastore.yaml.InvalidDocumentException;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.config.Config;
import io.epp.scheduling.config.Environment;
import io.epp.server.body.BodyParser;
import io.epp.server.checks.Sources;
import io.epp.server.checks.Watchdog;
import io.epp.server.extproc.ExtProcService;
import io.epp.server.insight.Insight;
import io.epp.server.insight.Tracing;
import io.epp.server.metrics.Metrics;
import io.epp.server.proxy.Connector;
import io.epp.server.proxy.Front;
import io.epp.server.proxy.Proxy;
import io.epp.server.routing.BodyLimits;
import io.epp.server.routing.Interpreter;
import io.epp.server.routing.Router;
import io.epp.server.state.SharedState;
import io.epp.server.state.StoreClient;
import io.epp.server.status.StatusRoutes;
import io.netty.channel.EventLoopGroup;
import java.util.Objects;
import java.util.Random;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A running picker: all its parts, wired by hand and closed in reverse order. */
final class PickerServer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(PickerServer.class);
    private static final int MAX_LOOPS = 8;
    static final long DRAIN_POLL_MILLIS = 20;

    private final ServerOptions options;
    private final Clock clock;
    private final Parts parts = new Parts();
    private final Datastore datastore = new Datastore();
    private final HealthService health = new HealthService();
    private final PoolConnection pool;
    private final ExtProcService extProc;
    private final Proxy proxy;
    private final Admission admission;
    private final Watchdog watchdog;
    private final @Nullable Integer httpPort;
    private final int grpcPort;
    private final int healthPort;
    private final int metricsPort;

    /** Returns once every port is open. A pool on Kubernetes may still be loading. */
    PickerServer(ServerOptions options, Clock clock, RandomGenerator random) throws CommandException {
        this.options = options;
        this.clock = clock;
        options.validate();

        ServerOptions.Limits limits = options.limits;
        EventLoopGroup loops = parts.newLoops("ext-proc", MAX_LOOPS);
        var listeners = new Listeners(options.serving, loops, health, parts::own);
        try {
            var environment = new Environment(options.environment);
            var configs = new ConfigSource(options, environment);
            Config config = configs.current();
            options.notices(environment.unused()).forEach(LOG::warn);
            // Early, because the Go pickers' charts have no start-up probe and the rest takes seconds on one core.
            healthPort = listeners.openHealth();
            String poolName = Objects.requireNonNullElse(options.kubernetes.name(options.environment), "default");
            var metrics = new Metrics(datastore, clock, poolName, limits.labelValues, Main.version());
            var inputs = new Inputs(options, config, datastore, metrics, clock, parts);
            pool = inputs.pool;

            var scheduler = new Scheduler(config.policy(), datastore, clock, random, metrics.plugins());
            scheduler.warmUpNewcomers(options.scheduling.warmUp);
            var storeProblem = share(scheduler, metrics);
            // Queued bodies must leave room for those of the requests that go before them.
            admission = parts.own(
                            new AdmissionThread(scheduler, datastore, clock, metrics.flow(), limits.heldBodies / 2))
                    .admission;
            parts.own(configs).follow(metrics, next -> {
                inputs.apply(next);
                scheduler.apply(next.policy());
                admission.apply(next.policy().admission());
            });

            Tracing tracing = options.insight.startTracing(options.environment);
            var insight = new Insight(datastore, clock, tracing == null ? null : parts.own(tracing));
            Sources sources = inputs.forChecks(scheduler::policy, storeProblem);
            watchdog = parts.own(new Watchdog(sources, insight, options.insight.preflight, metrics));
            var bodies = new BodyLimits((int) limits.body, limits.heldBodies);
            metrics.gauge("epp_held_body_bytes", "Memory taken by request bodies", () -> (double) bodies.heldBytes());
            Proxy.Settings legs = options.connector.settings(new BodyParser(limits.jsonDepth), options.environment);
            var interpreter = new Interpreter(
                    new Interpreter.Settings(
                            legs.parser(), legs.connector() == Connector.SGLANG, options.serving.passSteeringFields),
                    datastore,
                    scheduler::policy,
                    pool::rules,
                    inputs.models::catalog,
                    new Random(random.nextLong()));
            var router = new Router(
                    scheduler,
                    interpreter,
                    admission,
                    inputs.precise::tokens,
                    bodies,
                    metrics.requests(),
                    insight,
                    clock);
            extProc =
                    new ExtProcService(router, metrics.streams(), loops, options.serving.extProc(options.environment));
            grpcPort = listeners.openExtProc(extProc, (int) limits.body);
            proxy = parts.own(new Proxy(loops, legs, metrics.skippedSplits(), clock));
            Integer front = options.serving.httpPort;
            if (front == null) {
                httpPort = null;
            } else {
                metrics.watch(proxy);
                httpPort = listeners.openFront(proxy, new Front(proxy, router, datastore, health::isReady), front);
            }
            metricsPort = listeners.openMetrics(
                    metrics,
                    pool.metricsAuth(),
                    new StatusRoutes(sources, insight, watchdog, options.insight.openRoutes));
        } catch (InvalidDocumentException e) {
            close();
            throw CommandException.usage(String.valueOf(e.getMessage()));
        } catch (CommandException | RuntimeException e) {
            close();
            throw e;
        }
        health.follow(pool, watchdog::allowsReadiness);
        announce();
    }

    /** Gives the store's present problem; null if there is no store. */
    private @Nullable Supplier<@Nullable String> share(Scheduler scheduler, Metrics metrics) throws CommandException {
        options.replicas.notices(scheduler.policy()).forEach(LOG::warn);
        StoreClient store = options.replicas.store(options.environment);
        if (store == null) {
            return null;
        }
        parts.own(store);
        return parts.own(new SharedState(store, ReplicaOptions.poolOf(options), scheduler, datastore, metrics, clock))
                ::problem;
    }

    int grpcPort() {
        return grpcPort;
    }

    int healthPort() {
        return healthPort;
    }

    int metricsPort() {
        return metricsPort;
    }

    int httpPort() {
        return Objects.requireNonNull(httpPort, "there is no --http-port");
    }

    Watchdog watchdog() {
        return watchdog;
    }

    Proxy proxy() {
        return proxy;
    }

    Datastore datastore() {
        return datastore;
    }

    /**
     * Turns unready but serves on, with discovery and scraping still running, while gateways move away. Then refuses
     * new requests, and returns once the open ones have ended.
     */
    void drain() throws InterruptedException {
        long deadline = clock.nanos() + options.serving.drainTimeout.toNanos();
        health.startDraining();
        LOG.info(
                "draining: new requests are served for {} ms more (--drain-timeout)",
                options.serving.drainTimeout.toMillis());
        pool.resign();
        while (clock.nanos() - deadline < 0) {
            Thread.sleep(DRAIN_POLL_MILLIS);
        }
        extProc.refuseNewRequests();
        proxy.refuseNewRequests();
        admission.stopQueuing();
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
        parts.close();
    }

    private void announce() {
        LOG.atInfo()
                .addKeyValue("version", Main.version())
                .addKeyValue("grpcPort", grpcPort)
                .addKeyValue("healthPort", healthPort)
                .addKeyValue("metricsPort", metricsPort)
                .addKeyValue("httpPort", httpPort)
                .addKeyValue("tls", options.serving.secure)
                .addKeyValue("transport", Transport.name())
                .log("listening");
    }
}
