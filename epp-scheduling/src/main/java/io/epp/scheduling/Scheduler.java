package io.epp.scheduling;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;
import io.epp.scheduling.NoEndpointException.Cause;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Request;
import java.util.List;
import java.util.Objects;
import java.util.function.ObjDoubleConsumer;
import java.util.function.Predicate;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * Picks and counts in one step, under one lock, so every pick sees all earlier ones. The work that grows with a body,
 * parsing and hashing, is done before and outside it. Any thread may call.
 */
public final class Scheduler {
    private final Object lock = new Object();
    private final Policy policy;
    private final List<Named<LeaseObserver>> observers;
    private final List<Named<PrefixProducer>> prefixProducers;
    private final Datastore datastore;
    private final Clock clock;
    private final RandomGenerator random;
    private final Telemetry telemetry;

    public Scheduler(Policy policy, Datastore datastore, Clock clock, RandomGenerator random, Telemetry telemetry) {
        this.policy = policy;
        this.datastore = datastore;
        this.clock = clock;
        this.random = random;
        this.telemetry = telemetry;
        observers = policy.ofKind(LeaseObserver.class);
        prefixProducers = policy.ofKind(PrefixProducer.class);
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

    /** The same, telling {@code onTotal} of each scored candidate. */
    public Lease schedule(
            Request request, @Nullable Predicate<Endpoint> subset, @Nullable ObjDoubleConsumer<Endpoint> onTotal)
            throws NoEndpointException {
        synchronized (lock) {
            PoolSnapshot pool = datastore.snapshot();
            List<Endpoint> eligible = eligible(pool, subset);
            var cycle = new RequestCycle(request, pool, clock.nanos(), random);
            Placement placement = policy.handler()
                    .plugin()
                    .handle(cycle, name -> profile(name).run(cycle, eligible, clock, telemetry, onTotal));
            if (placement.destinations().isEmpty()) {
                throw new NoEndpointException(
                        Cause.FILTERED_OUT, "the configured filters left none of " + eligible.size() + " endpoints");
            }
            cycle.onPlaced(placement);
            var lease = new Lease(cycle, placement);
            lease.start();
            reportPrefixes(
                    cycle,
                    Objects.requireNonNullElse(
                            placement.prefill(), placement.destinations().get(0)));
            return lease;
        }
    }

    private static List<Endpoint> eligible(PoolSnapshot pool, @Nullable Predicate<Endpoint> subset)
            throws NoEndpointException {
        List<Endpoint> all = pool.endpoints();
        if (all.isEmpty()) {
            throw new NoEndpointException(Cause.EMPTY_POOL, "the pool has no ready endpoints");
        }
        List<Endpoint> allowed =
                subset == null ? all : all.stream().filter(subset).toList();
        if (allowed.isEmpty()) {
            throw new NoEndpointException(
                    Cause.EMPTY_SUBSET,
                    "the gateway's subset hint matches none of the pool's " + all.size() + " endpoints");
        }
        return allowed;
    }

    private Profile profile(String name) {
        Profile profile = policy.profiles().get(name);
        if (profile == null) {
            throw new IllegalStateException(policy.handler().name() + " asked for the unknown profile " + name);
        }
        return profile;
    }

    private void reportPrefixes(Cycle cycle, Endpoint picked) {
        for (Named<PrefixProducer> producer : prefixProducers) {
            PrefixMatch match = producer.plugin().match(cycle);
            if (match.totalBlocks() > 0) {
                telemetry.prefixMatched(
                        producer,
                        (double) match.matchedBlocks(picked) / match.totalBlocks(),
                        match.matchedTokens(picked),
                        producer.plugin().indexedBlocks());
            }
        }
    }

    /**
     * One request's claim on one incarnation of an endpoint, and on another while that prefills for it. Only the response
     * and closing end them; no timer does.
     */
    public final class Lease implements AutoCloseable {
        private final Cycle cycle;
        private final Placement placement;
        private Endpoint holder;
        private @Nullable Endpoint prefilling;
        private boolean closed;

        private Lease(Cycle cycle, Placement placement) {
            this.cycle = cycle;
            this.placement = placement;
            holder = placement.destinations().get(0);
            prefilling = placement.prefill();
        }

        /** The destination, then any fallbacks. */
        public List<Endpoint> picks() {
            return placement.destinations();
        }

        public Placement placement() {
            return placement;
        }

        /** The profile handler that placed it. */
        public Named<?> handler() {
            return policy.handler();
        }

        /** Moves the count to the endpoint that really serves the request, if that is one of the cycle's pool. */
        public void servedBy(Predicate<Endpoint> isServing) {
            synchronized (lock) {
                if (closed || isServing.test(holder)) {
                    return;
                }
                cycle.pool().endpoints().stream().filter(isServing).findFirst().ifPresent(serving -> {
                    release(holder);
                    holder = serving;
                    claim(holder);
                });
            }
        }

        /** The response body has begun, so the prompt has been prefilled. Call at most once. */
        public void onFirstChunk() {
            synchronized (lock) {
                if (closed) {
                    return;
                }
                Endpoint prefill = prefilling;
                if (prefill != null) {
                    observers.forEach(observer -> observer.plugin().onFirstChunk(cycle, prefill));
                }
                endPrefill();
                observers.forEach(observer -> observer.plugin().onFirstChunk(cycle, holder));
            }
        }

        /** Closing again does nothing. */
        @Override
        public void close() {
            synchronized (lock) {
                if (!closed) {
                    closed = true;
                    endPrefill();
                    release(holder);
                }
            }
        }

        private void start() {
            claim(holder);
            if (prefilling != null) {
                claim(prefilling);
            }
        }

        private void endPrefill() {
            if (prefilling != null) {
                release(prefilling);
                prefilling = null;
            }
        }

        private void claim(Endpoint endpoint) {
            observers.forEach(observer -> observer.plugin().onPick(cycle, endpoint));
            datastore.requestStarted(endpoint);
        }

        private void release(Endpoint endpoint) {
            datastore.requestEnded(endpoint);
            observers.forEach(observer -> observer.plugin().onEnd(cycle, endpoint));
        }
    }
}
