package io.epp.scheduling;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.Health;
import io.epp.datastore.PoolSnapshot;
import io.epp.scheduling.NoEndpointException.Cause;
import io.epp.scheduling.api.Admitter;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.HeaderWriter;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Request;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * Picks and counts in one step, under one lock, so every pick sees all earlier ones. The work that grows with a body,
 * parsing and hashing, is done before and outside it. Any thread may call.
 */
public final class Scheduler {
    /** A policy's plugins by their jobs. A request keeps those that it began with. */
    private record Plugins(
            Policy policy,
            List<Named<Admitter>> admitters,
            List<Named<LeaseObserver>> observers,
            List<Named<PrefixProducer>> prefixProducers,
            List<Named<HeaderWriter>> headerWriters) {
        Plugins(Policy policy) {
            this(
                    policy,
                    policy.ofKind(Admitter.class),
                    policy.ofKind(LeaseObserver.class),
                    policy.ofKind(PrefixProducer.class),
                    policy.ofKind(HeaderWriter.class));
        }
    }

    private final Object lock = new Object();
    private final Datastore datastore;
    private final Clock clock;
    private final RandomGenerator random;
    private final Telemetry telemetry;
    private volatile Plugins current;

    public Scheduler(Policy policy, Datastore datastore, Clock clock, RandomGenerator random, Telemetry telemetry) {

        this.datastore = datastore;
        this.clock = clock;
        this.random = random;
        this.telemetry = telemetry;
        current = new Plugins(policy);
    }

    public Policy policy() {
        return current.policy();
    }

    /** For the requests that follow. */
    public void apply(Policy next) {
        current = new Plugins(next);
    }

    /** Held during every call into a plugin. */
    public Object lock() {
        return lock;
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
        synchronized (lock) {
            PoolSnapshot pool = datastore.snapshot();
            List<Endpoint> allowed = eligible(pool, subset);
            List<Endpoint> eligible = withoutFailing(allowed);
            var cycle = new RequestCycle(request, pool, clock.nanos(), random);
            Plugins plugins = current;
            plugins.admitters().forEach(admitter -> admitter.plugin().admit(cycle));
            Policy policy = plugins.policy();
            Placement placement = policy.handler().plugin().handle(cycle, name -> {
                Function<List<Endpoint>, List<Endpoint>> run = among -> profile(policy, name)
                        .run(
                                cycle,
                                among,
                                clock,
                                telemetry,
                                explainer == null ? null : explainer.new Run(name, among.size()));
                List<Endpoint> picks = run.apply(eligible);
                // If the filters want only failing endpoints, those are better than none. A later stage can be skipped.
                return cycle.onPicked(
                        name,
                        picks.isEmpty() && eligible.size() < allowed.size() && cycle.pickCount() == 0
                                ? run.apply(allowed)
                                : picks);
            });
            if (placement.destinations().isEmpty()) {
                throw new NoEndpointException(
                        Cause.FILTERED_OUT, "the configured filters left none of " + eligible.size() + " endpoints");
            }
            cycle.onPlaced(placement);
            var lease = new Lease(plugins, cycle, placement);
            lease.start();
            lease.predictedTokens = reportPrefixes(
                    plugins,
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

    /** If all are failing, none is locked out. */
    private List<Endpoint> withoutFailing(List<Endpoint> endpoints) {
        boolean anyIsFailing = false;
        for (Endpoint endpoint : endpoints) {
            anyIsFailing |= endpoint.health().isFailing();
        }
        if (!anyIsFailing) {
            return endpoints;
        }
        long now = clock.nanos();
        List<Endpoint> sound = endpoints.stream()
                .filter(endpoint -> endpoint.health().takesRequest(now))
                .toList();
        return sound.isEmpty() ? endpoints : sound;
    }

    private static Profile profile(Policy policy, String name) {
        Profile profile = policy.profiles().get(name);
        if (profile == null) {
            throw new IllegalStateException(policy.handler().name() + " asked for the unknown profile " + name);
        }
        return profile;
    }

    /** Gives the tokens believed cached there: by the precise index if there is one, else the fewest by any. */
    private int reportPrefixes(Plugins plugins, Cycle cycle, Endpoint picked) {
        int precise = -1;
        int fewest = plugins.prefixProducers().isEmpty() ? 0 : Integer.MAX_VALUE;
        for (Named<PrefixProducer> producer : plugins.prefixProducers()) {
            PrefixMatch match = producer.plugin().match(cycle);
            precise = producer.type().equals(PrefixProducer.PRECISE) ? match.matchedTokens(picked) : precise;
            fewest = Math.min(fewest, match.matchedTokens(picked));
            if (match.totalBlocks() > 0) {
                telemetry.prefixMatched(
                        producer,
                        (double) match.matchedBlocks(picked) / match.totalBlocks(),
                        match.matchedTokens(picked),
                        producer.plugin().indexedBlocks());
            }
        }
        return precise >= 0 ? precise : fewest;
    }

    /**
     * One request's claim on one incarnation of an endpoint, and on another while that prefills for it. Only the response
     * and closing end them; no timer does.
     */
    public final class Lease implements AutoCloseable {
        private final Plugins plugins;
        private final List<Named<LeaseObserver>> observers;
        private final Cycle cycle;
        private final Placement placement;
        private Endpoint holder;
        private @Nullable Endpoint prefilling;
        private int predictedTokens;
        private boolean closed;

        private Lease(Plugins plugins, Cycle cycle, Placement placement) {
            this.plugins = plugins;
            observers = plugins.observers();
            this.cycle = cycle;
            this.placement = placement;
            holder = placement.destinations().get(0);
            prefilling = placement.prefill();
        }

        /** The destination, then any fallbacks. */
        public List<Endpoint> picks() {
            return placement.destinations();
        }

        public Request request() {
            return cycle.request();
        }

        /** How much of the prompt was believed cached where it is prefilled. */
        public int predictedTokens() {
            return predictedTokens;
        }

        public Placement placement() {
            return placement;
        }

        /** The profile handler that placed it. */
        public Named<?> handler() {
            return plugins.policy().handler();
        }

        /** What the plugins add to the request. */
        public Map<String, String> requestHeaders() {
            return written((writer, headers) -> writer.onRequest(cycle, headers));
        }

        /** What they add to the response, given the address that the gateway says has served it. */
        public Map<String, String> responseHeaders(@Nullable String reported) {
            return written((writer, headers) -> writer.onResponse(cycle, holder, reported, headers));
        }

        private Map<String, String> written(BiConsumer<HeaderWriter, Map<String, String>> write) {
            if (plugins.headerWriters().isEmpty()) {
                return Map.of();
            }
            Map<String, String> headers = new HashMap<>();
            synchronized (lock) {
                plugins.headerWriters().forEach(writer -> write.accept(writer.plugin(), headers));
            }
            return headers;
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

        /** A split request's server error may be either endpoint's, so it counts against neither. */
        public void onStatus(long status) {
            synchronized (lock) {
                if (status < 500) {
                    datastore.noteOutcome(holder, Health.Outcome.ANSWERED, clock.nanos());
                    if (prefilling != null) {
                        datastore.noteOutcome(prefilling, Health.Outcome.ANSWERED, clock.nanos());
                    }
                } else if (placement.prefill() == null) {
                    datastore.noteOutcome(holder, Health.Outcome.SERVER_ERROR, clock.nanos());
                }
            }
        }

        public void onUnreachable(Address address) {
            synchronized (lock) {
                cycle.pool().endpoints().stream()
                        .filter(endpoint -> endpoint.address().equals(address))
                        .forEach(
                                endpoint -> datastore.noteOutcome(endpoint, Health.Outcome.UNREACHABLE, clock.nanos()));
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
                datastore.announceLoadChange();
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
            datastore.notePick(endpoint, cycle.now());
        }

        private void release(Endpoint endpoint) {
            datastore.requestEnded(endpoint);
            observers.forEach(observer -> observer.plugin().onEnd(cycle, endpoint));
        }
    }
}
