package io.epp.scheduling;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;
import io.epp.scheduling.NoEndpointException.Cause;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.scheduling.api.Stage;
import io.epp.scheduling.api.Trait;
import io.epp.scheduling.api.Wait;
import io.epp.scheduling.health.HealthMonitor;
import io.epp.scheduling.plugins.profile.Revisions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * Picks and counts in one step, under one lock, so every pick sees all earlier ones. The work that grows with a body,
 * parsing, hashing and the precise index's lookup, is done before and outside it. Any thread may call.
 */
public final class Scheduler {
    private final Object lock = new Object();
    final Datastore datastore;
    final Clock clock;
    private final RandomGenerator random;
    private final PluginInvoker invoker;
    private final HealthMonitor health;
    private final Constraints constraints = new Constraints();
    private final List<Named<LeaseObserver>> ownObservers = new ArrayList<>();
    private List<Named<Filter>> ownFilters = List.of();
    private volatile Plugins current;

    public Scheduler(Policy policy, Datastore datastore, Clock clock, RandomGenerator random, Telemetry telemetry) {

        this.datastore = datastore;
        this.clock = clock;
        this.random = random;
        invoker = new PluginInvoker(telemetry);
        health = new HealthMonitor(datastore, clock);
        current = new Plugins(policy, ownObservers, invoker);
    }

    public Policy policy() {
        return current.policy();
    }

    /** For the requests that follow. */
    public void apply(Policy next) {
        synchronized (lock) {
            current = new Plugins(next, ownObservers, invoker);
        }
    }

    /** Adds an observer that outlasts every config. */
    public void observe(String name, LeaseObserver observer) {
        synchronized (lock) {
            ownObservers.add(new Named<>(name, name, observer));
            apply(policy());
        }
    }

    /** From now on, an endpoint that joins a busy pool takes that long to reach its full share. */
    public void enableSlowStart(Duration period) {
        var slowStart = new SlowStartFilter(datastore, clock, period);
        datastore.subscribe(slowStart);
        synchronized (lock) {
            ownFilters = List.of(new Named<>("warm-up", "warm-up", slowStart));
        }
    }

    /** Another replica has sent that prompt there. The hashes have their cache scope mixed in. */
    public void onPlacedByReplica(Endpoint endpoint, Prompt.Sequence scoped) {
        synchronized (lock) {
            for (Named<PrefixProducer> producer : current.prefixProducers()) {
                invoker.run(producer, () -> producer.plugin().onPlacedByPeer(datastore.snapshot(), endpoint, scoped));
            }
        }
    }

    /** That endpoint has failed another replica's prompt, of which it held only the first {@code cachedTokens} before. */
    public void onFailedAtReplica(Endpoint endpoint, Prompt.Sequence scoped, int cachedTokens) {
        synchronized (lock) {
            for (Named<PrefixProducer> producer : current.prefixProducers()) {
                invoker.run(
                        producer,
                        () -> producer.plugin()
                                .onFailedAtReplica(datastore.snapshot(), endpoint, scoped, cachedTokens));
            }
        }
    }

    /** Use it under the {@link #lock}. */
    public Constraints constraints() {
        return constraints;
    }

    public PoolSnapshot pool() {
        return datastore.snapshot();
    }

    public HealthMonitor health() {
        return health;
    }

    /** Looks for engines that have stalled. Call it several times a second. */
    public void checkProgress(Duration stallTimeout) {
        synchronized (lock) {
            health.checkProgress(stallTimeout);
        }
    }

    /** Calls a plugin and reports its failure. Use it under the {@link #lock}. */
    public PluginInvoker invoker() {
        return invoker;
    }

    /** Held during every call into a plugin. */
    public Object lock() {
        return lock;
    }

    /** Lets the prefix producers look the request up before the lock is taken. Run the result after the lock has been let go. */
    public Runnable lookAhead(Request request) {
        List<Runnable> ends = new ArrayList<>(2);
        for (Named<PrefixProducer> producer : current.prefixProducers()) {
            Runnable end = invoker.ask(
                    producer, () -> producer.plugin().lookAhead(request, pool(), clock.nanos()), () -> () -> {});
            ends.add(() -> invoker.run(producer, end));
        }
        return () -> ends.forEach(Runnable::run);
    }

    /**
     * The caller must close the lease when the request ends.
     *
     * @param subset the endpoints that the gateway allows; null for all
     * @throws Refusal if a plugin refuses the request
     */
    public Lease schedule(Request request, @Nullable Predicate<Endpoint> subset) throws NoEndpointException {
        return schedule(request, subset, null);
    }

    /** The same, telling the explainer why. */
    public Lease schedule(Request request, @Nullable Predicate<Endpoint> subset, @Nullable Explainer explainer)
            throws NoEndpointException {
        return schedule(request, subset, explainer, null, null, RequestSummary.DEFAULT_TENANT);
    }

    /**
     * The same for a request that admission has let through, which must also pass the gates.
     *
     * @throws Held if a gate holds it back
     */
    public Lease scheduleAtGates(
            Request request,
            @Nullable Predicate<Endpoint> subset,
            @Nullable Explainer explainer,
            Wait waited,
            String tenant)
            throws NoEndpointException {
        return schedule(request, subset, explainer, null, waited, tenant);
    }

    /**
     * Picks again for a request that has failed, and closes its lease. If nothing can be picked, that lease stays open.
     *
     * @param keepsStages whether the earlier stages have run, so that only the decode stage needs another endpoint
     */
    public Lease reschedule(Lease failed, boolean keepsStages, Predicate<Endpoint> subset, Explainer explainer)
            throws NoEndpointException {
        synchronized (lock) {
            failed.onFailed();
            Lease next = schedule(
                    failed.request(),
                    subset,
                    explainer,
                    keepsStages ? failed.placement().stages() : null,
                    null,
                    failed.tenant());
            failed.close();
            if (keepsStages) {
                next.onPrefillKept();
            }
            return next;
        }
    }

    void reportUnplaced(RequestSummary summary) {
        current.report(summary, null, lock);
    }

    private Lease schedule(
            Request request,
            @Nullable Predicate<Endpoint> subset,
            @Nullable Explainer explainer,
            @Nullable List<Stage> stagesDone,
            @Nullable Wait waited,
            String tenant)
            throws NoEndpointException {
        synchronized (lock) {
            PoolSnapshot pool = datastore.snapshot();
            long now = clock.nanos();
            Constraints.Choice required = eligible(constraints.required(request, pool.endpoints(), now), subset);
            var cycle = new RequestCycle(
                    request,
                    pool,
                    now,
                    random,
                    Objects.requireNonNullElse(waited, Wait.NONE),
                    tenant,
                    constraints.groupOf(request, pool.endpoints(), now),
                    required.endpoints());
            Plugins plugins = current;
            if (!cycle.waited().wasHeld()) {
                plugins.admit(cycle);
            }
            if (stagesDone != null && !stagesDone.isEmpty()) {
                Endpoint done = stagesDone.get(0).endpoint();
                required = eligible(required, other -> Revisions.canPair(done, other));
            }
            required = plugins.screen(cycle, required);
            if (stagesDone == null
                    && pool.hasRoles()
                    && plugins.policy().traits().contains(Trait.SPLITS_REQUESTS)) {
                required = Constraints.inWholeRevisions(required);
            }
            var placer = new Placer(
                    plugins,
                    cycle,
                    required,
                    constraints.preferred(cycle, required),
                    health,
                    ownFilters,
                    clock,
                    explainer);
            Placement placement = placer.place();
            plugins.refuseIfNotCached(cycle, placement.destinations().get(0));
            SplitObstacle obstacle = PlacementRules.obstacleTo(placement, request.handling());
            if (obstacle != null) {
                placement = PlacementRules.onDecodeAlone(placement);
            }
            if (request.handling().ignoresRank()) {
                placement = PlacementRules.onLikeliestRanks(placement, cycle);
            }
            placement = PlacementRules.withinOneRevision(placement);
            if (stagesDone != null) {
                placement = PlacementRules.afterStages(placement, stagesDone);
            }
            cycle.onPlaced(placement);
            if (waited != null) {
                plugins.passGates(cycle, placement);
            }
            var lease = new Lease(this, plugins, cycle, placement, obstacle, placer.standInsFor(placement));
            lease.start();
            cycle.forgetServing();

            return lease;
        }
    }

    private static Constraints.Choice eligible(Constraints.Choice able, @Nullable Predicate<Endpoint> subset)
            throws NoEndpointException {
        List<Endpoint> all = able.endpoints();
        if (all.isEmpty()) {
            throw new NoEndpointException(Cause.EMPTY_POOL, "the pool has no ready endpoints");
        }
        List<Endpoint> allowed =
                subset == null ? all : all.stream().filter(subset).toList();
        if (allowed.isEmpty()) {
            throw new NoEndpointException(
                    Cause.EMPTY_SUBSET,
                    "the gateway's subset hint matches none of the pool's " + all.size() + " endpoints"
                            + (able.dropped().isEmpty() ? "" : " that can serve it"));
        }
        return new Constraints.Choice(allowed, able.dropped());
    }
}
