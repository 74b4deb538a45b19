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
import io.epp.scheduling.sharing.StoredResponses;
import io.epp.server.checks.PoolView;
import io.epp.server.checks.Watchdog;
import io.epp.server.decisions.DecisionLog;
import io.epp.server.memory.MemoryShares;
import io.epp.server.metrics.LabelRoom;
import io.epp.server.metrics.Metrics;
import io.epp.server.models.ModelPoller;
import io.epp.server.request.Interpreter;
import io.epp.server.request.PoolServices;
import io.epp.server.state.SharedState;
import io.epp.server.support.Closer;
import io.epp.server.support.SetupException;
import io.epp.server.usage.UsageReporter;
import java.util.Map;
import java.util.Random;
import java.util.function.LongSupplier;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One running pool: its inputs, scheduler, admission and checks, wired by hand and closed in reverse order. */
public final class Pool implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Pool.class);

    /** In a fleet, each pool keeps fewer decisions, and has this part of the memory for the state store. */
    private static final int FLEET_DIVISOR = 10;

    private final Closer closer = new Closer();
    private final String name;
    private final Datastore datastore;
    private final Metrics metrics;
    private final PoolConnection connection;
    private final PoolView view;
    private final Watchdog watchdog;
    private final PoolServices services;

    /**
     * A pool on Kubernetes may still be loading on return.
     *
     * @param member null for a picker's only pool
     */
    Pool(PoolSettings settings, @Nullable FleetMember member, SharedServices shared) throws SetupException {
        PoolResources resources = shared.resources;
        Clock clock = resources.clock;
        name = settings.name();
        datastore = member == null ? new Datastore() : member.pool().datastore();
        LongSupplier indexBytes = member == null ? settings.config()::indexBytes : member.indexBytes();
        int divisor = member == null ? 1 : FLEET_DIVISOR;
        RandomGenerator random = shared.randomForPool();
        try {
            var configs = new ConfigSource(settings, indexBytes, clock);
            configs.notices().forEach(LOG::warn);
            Config config = configs.current();
            metrics = new Metrics(
                    datastore,
                    clock,
                    name,
                    settings.labels(),
                    closer.own(new LabelRoom(shared.labelRoom)),
                    resources.page.skippedSplits());
            var inputs = new PoolInputs(settings, member, false, config, datastore, metrics, resources, closer);
            connection = inputs.connection;

            var scheduler = new Scheduler(config.policy(), datastore, clock, random, metrics.plugins());

            follow(scheduler, settings, inputs, resources, metrics);
            SharedState peers = share(settings, scheduler, shared, divisor);
            view = inputs.view(
                    scheduler::policy, () -> speedsOf(scheduler, clock), peers == null ? null : peers::problem);
            metrics.watchSpeeds(view.speeds());
            metrics.memory("indexes", () -> inputs.indexBytes(scheduler.policy()), indexBytes);

            MemoryShares memory = shared.bodies.memory().shares();
            warnOfUnmetSettings(settings, config.policy(), memory);
            Admission admission = closer.own(new AdmissionThread(
                            scheduler, datastore, clock, metrics.flow(), memory.queuedBodies(), resources.flowControl))
                    .admission;
            metrics.gauge("epp_held_requests", "Requests that a gate is holding back", admission::heldRequests);
            closer.own(configs).follow(metrics, next -> {
                inputs.apply(next);
                scheduler.apply(next.policy());
                admission.apply(next.policy().admission());
                warnOfUnmetSettings(settings, next.policy(), memory);
            });

            var decisions = new DecisionLog(datastore, clock, shared.tracing, DecisionLog.USUAL_SIZE / divisor);
            watchdog = closer.own(new Watchdog(view, decisions, settings.preflight(), metrics, resources.checks));
            var interpreter = new Interpreter(
                    settings.bodies(),
                    datastore,
                    scheduler::policy,
                    connection::rules,
                    inputs.models::catalog,
                    shared.stored,
                    new Random(random.nextLong()));
            services = new PoolServices(
                    scheduler,
                    interpreter,
                    admission,
                    inputs.kvEvents::tokens,
                    metrics.requests(),
                    decisions,
                    shared.recorder,
                    new UsageReporter(name, settings.logsUsage(), scheduler::policy),
                    closer.own(shared.crowding.newShare()),
                    new Learning(shared.stored, peers, inputs.models),
                    inputs::access);
        } catch (InvalidDocumentException e) {
            close();
            throw SetupException.usage(String.valueOf(e.getMessage()));
        } catch (SetupException | RuntimeException e) {
            close();
            throw e;
        }
    }

    /** Connects the scheduler to what keeps it current, and to its series. */
    private void follow(
            Scheduler scheduler, PoolSettings settings, PoolInputs inputs, PoolResources resources, Metrics series) {
        scheduler.enableSlowStart(settings.slowStart());
        scheduler.constraints().follow(inputs.models::catalog);
        closer.own(new GpuPoller(scheduler, resources));
        closer.own(new Upkeep(scheduler, settings.stallTimeout(), inputs.kvEvents, resources));
        series.watch(scheduler);
        series.counter(
                "epp_engine_outcomes_total",
                "What requests have shown of their engines",
                "outcome",
                Health.Outcome.class,
                scheduler.health().outcomes()::of);
    }

    /** Passes on what answers show of the engines. There are no peers without a state store. */
    private record Learning(
            StoredResponses stored, @Nullable SharedState peers, ModelPoller models) implements PoolServices.Lessons {
        @Override
        public void onStored(String id, Endpoint endpoint) {
            long key = StoredResponses.keyOf(id);
            stored.put(key, endpoint);
            if (peers != null) {
                peers.onStored(key, endpoint);
            }
        }

        @Override
        public void onModelNotFound() {
            models.refreshSoon();
        }
    }

    private static void warnOfUnmetSettings(PoolSettings settings, Policy policy, MemoryShares memory) {
        QueueLimits.notices(policy.admission().flow(), memory).forEach(LOG::warn);
        if (settings.bodies().targets().hasAny() && !policy.traits().contains(Trait.READS_LATENCY_TARGETS)) {
            LOG.warn(
                    "--slo-ttft and --slo-tpot have no effect on routing, since no plugin of this config reads targets; add slack-scorer and pacing-gate");
        }
    }

    /** Starts sharing state with the other replicas. Null if there is no store. */
    private @Nullable SharedState share(PoolSettings settings, Scheduler scheduler, SharedServices shared, int divisor)
            throws SetupException {
        settings.replicas().notices(scheduler.policy()).forEach(LOG::warn);
        ReplicaSettings.Store store = settings.replicas().store();
        return store == null
                ? null
                : closer.own(new SharedState(
                        shared.resources.clientOf(store),
                        settings.storeName(),
                        scheduler,
                        datastore,
                        shared.stored,
                        divisor,
                        metrics,
                        shared.resources.clock));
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

    PoolConnection connection() {
        return connection;
    }

    public String name() {
        return name;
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
