package io.epp.server.pool;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.Health;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.scheduling.Policy;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.api.Trait;
import io.epp.scheduling.config.Config;
import io.epp.scheduling.plugins.latency.Speed;
import io.epp.scheduling.plugins.latency.SpeedProducer;
import io.epp.server.checks.PoolView;
import io.epp.server.checks.Watchdog;
import io.epp.server.decisions.DecisionLog;
import io.epp.server.decisions.Tracing;
import io.epp.server.memory.MemoryShares;
import io.epp.server.metrics.Metrics;
import io.epp.server.recording.TraceRecorder;
import io.epp.server.request.BodyLimits;
import io.epp.server.request.Interpreter;
import io.epp.server.request.PoolServices;
import io.epp.server.state.SharedState;
import io.epp.server.state.StoreClient;
import io.epp.server.support.Closer;
import io.epp.server.support.SetupException;
import io.epp.server.support.Version;
import java.util.Map;
import java.util.Random;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One running pool: its inputs, scheduler, admission and checks, wired by hand and closed in reverse order. */
public final class Pool implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Pool.class);

    /**
     * What the process lends to each of its pools.
     *
     * @param bodies the budget for request bodies
     * @param tracing null if spans go nowhere
     */
    public record Shared(
            Clock clock,
            RandomGenerator random,
            BodyLimits bodies,
            @Nullable Tracing tracing) {}

    private final Closer closer = new Closer();
    private final Datastore datastore = new Datastore();
    private final Metrics metrics;
    private final PoolConnection connection;
    private final PoolView view;
    private final Watchdog watchdog;
    private final PoolServices services;

    /** A pool on Kubernetes may still be loading on return. */
    public Pool(PoolSettings settings, Shared shared) throws SetupException {
        Clock clock = shared.clock();
        metrics = new Metrics(datastore, clock, settings.name(), settings.labels(), Version.CURRENT);
        try {
            var configs = new ConfigSource(settings.config(), settings.kvEvents(), clock);
            configs.notices().forEach(LOG::warn);
            Config config = configs.current();
            var inputs = new PoolInputs(settings, false, config, datastore, metrics, clock, closer);
            connection = inputs.connection;
            var scheduler = new Scheduler(config.policy(), datastore, clock, shared.random(), metrics.plugins());
            scheduler.enableSlowStart(settings.slowStart());
            closer.own(new StallWatch(scheduler, settings.stallTimeout(), clock));
            metrics.counter(
                    "epp_engine_outcomes_total",
                    "What requests have shown of their engines",
                    "outcome",
                    Health.Outcome.class,
                    scheduler.health().outcomes()::of);
            view = inputs.view(scheduler::policy, () -> speedsOf(scheduler, clock), share(settings, scheduler, clock));
            metrics.watchSpeeds(view.speeds());
            MemoryShares memory = shared.bodies().memory().shares();
            metrics.memory("indexes", () -> inputs.indexBytes(scheduler.policy()), settings.config()::indexBytes);
            warnOfUnmetSettings(settings, config.policy(), memory);
            Admission admission = closer.own(
                            new AdmissionThread(scheduler, datastore, clock, metrics.flow(), memory.queuedBodies()))
                    .admission;
            metrics.gauge("epp_held_requests", "Requests that a gate is holding back", admission::heldRequests);
            closer.own(configs).follow(metrics, next -> {
                inputs.apply(next);
                scheduler.apply(next.policy());
                admission.apply(next.policy().admission());
                warnOfUnmetSettings(settings, next.policy(), memory);
            });
            var decisions = new DecisionLog(datastore, clock, shared.tracing());
            watchdog = closer.own(new Watchdog(view, decisions, settings.preflight(), metrics));
            var interpreter = new Interpreter(
                    settings.bodies(),
                    datastore,
                    scheduler::policy,
                    connection::rules,
                    inputs.models::catalog,
                    new Random(shared.random().nextLong()));
            services = new PoolServices(
                    scheduler,
                    interpreter,
                    admission,
                    inputs.kvEvents::tokens,
                    shared.bodies(),
                    metrics.requests(),
                    decisions,
                    TraceRecorder.start(settings.trace(), clock, metrics, closer),
                    clock);
        } catch (InvalidDocumentException e) {
            close();
            throw SetupException.usage(String.valueOf(e.getMessage()));
        } catch (SetupException | RuntimeException e) {
            close();
            throw e;
        }
    }

    /**
     * Starts only what reads the pool, for the doctor. It opens no port, joins no election and writes to no store.
     *
     * @param closer is handed all that must be closed
     */
    public static PoolView inspect(PoolSettings settings, Closer closer) throws SetupException {
        try {
            Config config = closer.own(new ConfigSource(settings.config(), settings.kvEvents(), Clock.SYSTEM))
                    .current();
            var datastore = new Datastore();
            var metrics = new Metrics(datastore, Clock.SYSTEM, "", 1, "");
            ReplicaSettings.Store store = settings.replicas().store();
            String storeProblem =
                    store == null ? null : closer.own(store.open()).problem(settings.storeName());
            return new PoolInputs(settings, true, config, datastore, metrics, Clock.SYSTEM, closer)
                    .view(config::policy, Map::of, store == null ? null : () -> storeProblem);
        } catch (InvalidDocumentException e) {
            throw SetupException.usage(String.valueOf(e.getMessage()));
        }
    }

    private static void warnOfUnmetSettings(PoolSettings settings, Policy policy, MemoryShares memory) {
        QueueLimits.notices(policy.admission().flow(), memory).forEach(LOG::warn);
        if (settings.bodies().targets().hasAny() && !policy.traits().contains(Trait.READS_LATENCY_TARGETS)) {
            LOG.warn(
                    "--slo-ttft and --slo-tpot have no effect on routing, since no plugin of this config reads targets; add slack-scorer and pacing-gate");
        }
    }

    /** Starts sharing state with the other replicas. Gives the store's present problem; null if there is no store. */
    private @Nullable Supplier<@Nullable String> share(PoolSettings settings, Scheduler scheduler, Clock clock)
            throws SetupException {
        settings.replicas().notices(scheduler.policy()).forEach(LOG::warn);
        ReplicaSettings.Store store = settings.replicas().store();
        if (store == null) {
            return null;
        }
        StoreClient client = closer.own(store.open());
        return closer.own(new SharedState(client, settings.storeName(), scheduler, datastore, metrics, clock))::problem;
    }

    private Map<Endpoint, Speed> speedsOf(Scheduler scheduler, Clock clock) {
        synchronized (scheduler.lock()) {
            return scheduler.policy().ofKind(SpeedProducer.class).stream()
                    .findFirst()
                    .map(producer -> producer.plugin().speedsOf(datastore.snapshot(), clock.nanos()))
                    .orElse(Map.of());
        }
    }

    /** What a front needs to route requests to this pool. */
    public PoolServices services() {
        return services;
    }

    public PoolConnection connection() {
        return connection;
    }

    public PoolView view() {
        return view;
    }

    public Watchdog watchdog() {
        return watchdog;
    }

    public Metrics metrics() {
        return metrics;
    }

    @Override
    public void close() {
        closer.close();
    }
}
