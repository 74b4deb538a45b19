package io.epp.scheduling.admission;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.Lease;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.TestPool;
import io.epp.scheduling.admission.Ticket.Outcome;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Fairness;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.Ordering;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefillProducer;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.SaturationDetector;
import io.epp.scheduling.api.Scorer;
import io.epp.scheduling.api.UsageLimit;
import io.epp.scheduling.plugins.load.InFlightLoadProducer;
import io.epp.testing.Pools;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Queue;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Several threads submit, cancel, answer and end requests, while the pool changes and the config is applied again. The seed
 * fixes each thread's choices. The interleaving varies, and the assertions hold for every one.
 */
class AdmissionStressTest {
    private static final int THREADS = 4;
    private static final int STEPS = 2000;
    private static final int REQUESTS_PER_ENDPOINT = 2;
    private static final String CONFIG = """
            featureGates: [flowControl]
            plugins: [{type: probe}, {type: cost-scorer}, {type: token-load-scorer}]
            flowControl:
              saturationDetector: {pluginRef: probe}
              usageLimitPolicyPluginRef: probe
              defaultPriorityBand: {fairnessPolicyRef: probe, orderingPolicyRef: probe}
              maxRequests: 8
              defaultRequestTTL: 2s
            """;

    private final Probe probe = new Probe();
    private final Queue<Client> clients = new ConcurrentLinkedQueue<>();
    private final Set<Endpoint> everPresent = ConcurrentHashMap.newKeySet();
    private final AtomicInteger queued = new AtomicInteger();
    private TestPool pool;
    private Admission admission;

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3})
    void eachRequestIsDecidedOnceAndEveryCountReturnsToZero(long seed) throws Exception {
        pool = new TestPool(3, CONFIG, PluginType.withoutParameters("probe", () -> probe));
        admission = new Admission(pool.scheduler, pool.datastore, pool.clock, delay -> {}, 1000);
        everPresent.addAll(pool.datastore.snapshot().endpoints());

        runThreads(seed);
        admission.stopQueuing();
        clients.forEach(client -> admission.cancel(client.ticket));

        assertThat(probe.overlaps).hasValue(0);
        assertThat(queued).hasValue(0);
        assertThat(clients).allSatisfy(Client::assertDecidedOnce);
        assertThat(probe.picks)
                .isPositive()
                .isEqualTo(probe.ends)
                .isEqualTo(clients.stream()
                        .filter(client -> client.lease() != null)
                        .count());
        assertThat(everPresent).allMatch(endpoint -> endpoint.inFlight() == 0);
        var tokens = pool.policy.ofKind(InFlightLoadProducer.class).get(0).plugin();
        var prefills = pool.policy.ofKind(PrefillProducer.class).get(0).plugin();
        for (Endpoint endpoint : pool.datastore.snapshot().endpoints()) {
            assertThat(tokens.inFlight(endpoint)).isZero();
            assertThat(prefills.pendingTokens(probe.lastCycle, endpoint)).isZero();
        }
    }

    private void runThreads(long seed) throws Exception {
        var start = new CyclicBarrier(THREADS);
        List<Callable<Void>> work = new ArrayList<>();
        for (int thread = 0; thread < THREADS; thread++) {
            var random = new Random(seed * THREADS + thread);
            work.add(() -> {
                start.await();
                // Every thread submits before any can empty the pool, so at least one request is picked for.
                List<Client> open = new ArrayList<>(List.of(new Client(random)));
                start.await();
                for (int step = 0; step < STEPS; step++) {
                    step(random, open);
                }
                return null;
            });
        }
        ExecutorService threads = Executors.newFixedThreadPool(THREADS);
        try {
            for (Future<Void> result : threads.invokeAll(work)) {
                result.get();
            }
        } finally {
            threads.shutdownNow();
        }
    }

    private void step(Random random, List<Client> open) {
        int choice = random.nextInt(200);
        if (choice < 70 || open.isEmpty()) {
            open.add(new Client(random));
        } else if (choice < 145) {
            open.remove(random.nextInt(open.size())).end(random.nextBoolean());
        } else if (choice < 165) {
            open.get(random.nextInt(open.size())).answer();
        } else if (choice < 196) {
            pool.clock.advance(Duration.ofMillis(random.nextInt(200)));
            admission.dispatch();
        } else if (choice < 199) {
            pool.scheduler.apply(pool.policy);
            admission.apply(pool.policy.admission());
        } else {
            resizePool(random.nextInt(4));
        }
    }

    private synchronized void resizePool(int size) {
        pool.datastore.replace(Pools.specs(size), "test");
        everPresent.addAll(pool.datastore.snapshot().endpoints());
    }

    /** One request, which is submitted as it is made. */
    private final class Client implements Ticket.Observer {
        private final List<Outcome> outcomes = Collections.synchronizedList(new ArrayList<>());
        private final Ticket ticket;
        private final CompletableFuture<Lease> result;
        private boolean waited;
        private boolean answered;

        Client(Random random) {
            var request = new Request(
                    "model", "", TestPool.prompt(random.nextInt(5), 100), true, true, 0, random.nextInt(3), Map.of());
            ticket = new Ticket(random.nextInt(200), null, null, this);
            result = admission.submit(ticket, request, "tenant-" + random.nextInt(3));
            clients.add(this);
        }

        @Override
        public void onQueued(long tookNanos) {
            waited = true;
            queued.incrementAndGet();
        }

        @Override
        public void onLeft(Outcome outcome, long waitedNanos) {
            outcomes.add(outcome);
            queued.addAndGet(waited ? -1 : 0);
        }

        @Nullable
        Lease lease() {
            return result.isDone() && !result.isCompletedExceptionally() ? result.join() : null;
        }

        void answer() {
            Lease lease = lease();
            if (lease != null && !answered) {
                answered = true;
                lease.onFirstChunk();
            }
        }

        void end(boolean closesFirst) {
            Lease lease = lease();
            if (lease != null && closesFirst) {
                lease.close();
            }
            admission.cancel(ticket);
        }

        /** The pool may empty between a request's admission and its pick, so an admitted one may find no endpoint. */
        void assertDecidedOnce() {
            assertThat(outcomes).hasSize(1);
            assertThat(result).isDone();
            Throwable failure = result.handle((lease, thrown) -> thrown).join();
            if (outcomes.get(0) != Outcome.DISPATCHED) {
                assertThat(failure).isInstanceOf(Overloaded.class);
            } else if (failure != null) {
                assertThat(failure).isInstanceOf(NoEndpointException.class);
            }
        }
    }

    /** A plugin of many kinds, which notices if two calls are inside it at once. Its plain fields rely on the scheduler's lock. */
    private static final class Probe
            implements SaturationDetector, UsageLimit, Fairness, Ordering, Scorer, LeaseObserver {
        final AtomicInteger overlaps = new AtomicInteger();
        long picks;
        long ends;
        Cycle lastCycle;
        private final AtomicInteger inside = new AtomicInteger();

        private void visit() {
            if (inside.incrementAndGet() > 1) {
                overlaps.incrementAndGet();
            }
            for (int spin = 0; spin < 20; spin++) {
                Thread.onSpinWait();
            }
            inside.decrementAndGet();
        }

        @Override
        public double saturation(List<Endpoint> endpoints, long now, boolean reserving) {
            visit();
            return (double) endpoints.stream().mapToInt(Endpoint::inFlight).sum()
                    / Math.max(1, REQUESTS_PER_ENDPOINT * endpoints.size());
        }

        @Override
        public boolean isOpen(double saturation, int band, List<Integer> priorities) {
            visit();
            return saturation < 1;
        }

        @Override
        public String next(int priority, NavigableSet<String> waiting, String lastServed) {
            visit();
            return waiting.first();
        }

        @Override
        public long rank(Request request, long arrival, Duration ttl) {
            visit();
            return arrival;
        }

        @Override
        public void score(Cycle cycle, List<Endpoint> candidates, double[] scores) {
            visit();
        }

        @Override
        public void onPick(Cycle cycle, Endpoint endpoint) {
            visit();
            picks++;
            lastCycle = cycle;
        }

        @Override
        public void onFirstChunk(Cycle cycle, Endpoint endpoint) {
            visit();
        }

        @Override
        public void onEnd(Cycle cycle, Endpoint endpoint) {
            visit();
            ends++;
        }
    }
}
