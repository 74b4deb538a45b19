package io.epp.sim.replay;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics;
import io.epp.scheduling.Lease;
import io.epp.scheduling.Policy;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.Telemetry;
import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.admission.Ticket;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.sim.engine.Engine;
import io.epp.sim.engine.EngineModel;
import io.epp.sim.engine.EngineStats;
import io.epp.sim.engine.Job;
import io.epp.sim.workload.Generated;
import io.epp.sim.workload.WorkloadRequest;
import io.epp.testing.Pools;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The production admission and scheduler at twice a pool's capacity. docs/tasks/admission.md has the figures that it prints. */
class OverloadReplayTest {
    private static final int ENGINES = 4;
    private static final long STEP_NANOS = 5_000_000;
    private static final long SCRAPE_NANOS = 50_000_000;
    private static final long MAX_QUEUED_BYTES = 4_000_000;
    private static final Scenario.Slo SLO = new Scenario.Slo(2000, 50);
    private static final String POLICY = """
            apiVersion: llm-d.ai/v1
            kind: EndpointPickerConfig
            featureGates: [flowControl=%s]
            plugins:
              - {type: load-bound-filter}
              - {type: cost-scorer}
              - {type: round-robin-fairness-policy}
              - {type: %s, name: detector}
              - {type: priority-holdback-policy, parameters: {minCeiling: %s}}
            flowControl:
              usageLimitPolicyPluginRef: priority-holdback-policy
              maxBytes: 4M
              saturationDetector: {pluginRef: detector}
              defaultPriorityBand: {fairnessPolicyRef: round-robin-fairness-policy}
            """;
    private static final String URGENT = "urgent";
    private static final String HOG = "hog";

    private static Scenario scenario;
    private static double capacity;

    @BeforeAll
    static void findCapacity() {
        EngineModel model = EngineModel.DENSE_8B;
        scenario = new Scenario(Generated.NONE.generate(10_000, ENGINES, model.kvTokens(), 1), ENGINES, model, SLO, 1);
        capacity = 8;
        while (Replay.meetsSlo(scenario, Contender.NAMED.get(0), capacity + 0.25)) {
            capacity += 0.25;
        }
    }

    @ParameterizedTest
    @CsvSource({"utilization-detector, 0.7", "concurrency-detector, 0.8"})
    void highPriorityKeepsItsSloAndTheHogGetsOneShare(String detector, double ceiling) throws Exception {
        var run = new Run(true, detector, ceiling);

        assertThat(run.urgentInSlo).isGreaterThanOrEqualTo((int) (0.99 * run.urgentSent));
        assertThat(run.hogOverOthers()).isBetween(0.9, 1.1);
        assertThat(run.peakBytes).isBetween(MAX_QUEUED_BYTES * 9 / 10, MAX_QUEUED_BYTES);
        assertThat(run.servedPerSecond).isGreaterThan(0.8 * capacity);
    }

    @ParameterizedTest
    @ValueSource(strings = {"utilization-detector", "concurrency-detector"})
    void withNothingHeldBackTheHogIsCheckedButUrgentRequestsMeetFullEngines(String detector) throws Exception {
        var run = new Run(true, detector, 1);

        assertThat(run.hogOverOthers()).isBetween(0.9, 1.1);
        assertThat(run.urgentInSlo).isLessThan(run.urgentSent * 9 / 10);
    }

    @Test
    void withoutFlowControlNeitherHolds() throws Exception {
        var run = new Run(false, "utilization-detector", 1);

        assertThat(run.urgentInSlo).isLessThan(run.urgentSent / 10);
        assertThat(run.hogOverOthers()).isGreaterThan(8);
    }

    /** A quarter of the requests are urgent. Of the rest, one tenant sends ten times as many as each of nine others. */
    private static final class Run {
        private final Datastore datastore = Pools.of(ENGINES);
        private final List<VirtualEngine> engines = new ArrayList<>();
        private final PriorityQueue<Long> alarms = new PriorityQueue<>();
        private final Map<String, Integer> served = new HashMap<>();
        private final Admission admission;
        private final Scheduler scheduler;
        private final long countFrom;
        private final long countUntil;
        private long now;
        private long queuedBytes;

        long peakBytes;
        int urgentSent;
        int urgentInSlo;
        final double servedPerSecond;

        Run(boolean gate, String detector, double ceiling) throws Exception {
            var random = new SplittableRandom(1);
            while (engines.size() < ENGINES) {
                engines.add(new VirtualEngine(new Engine(scenario.model, random.split(), null)));
            }
            Policy policy = new ConfigLoader(1 << 26)
                    .load("overload", POLICY.formatted(gate, detector, ceiling))
                    .policy();
            scheduler = new Scheduler(policy, datastore, () -> now, random.split(), Telemetry.NONE);
            admission =
                    new Admission(scheduler, datastore, () -> now, delay -> alarms.add(now + delay), Long.MAX_VALUE);
            List<WorkloadRequest> arrivals = scenario.workload.at(2 * capacity * ENGINES);
            countUntil = arrivals.get(arrivals.size() - 1).arrivalNanos();
            countFrom = countUntil / 5;
            for (int next = 0;
                    next < arrivals.size()
                            || queuedBytes > 0
                            || engines.stream()
                                    .anyMatch(engine -> engine.engine().hasWork());
                    step()) {
                for (; next < arrivals.size() && arrivals.get(next).arrivalNanos() <= now; next++) {
                    int draw = random.nextInt(19);
                    send(
                            scenario.requests.get(next),
                            arrivals.get(next),
                            random.nextInt(4) == 0 ? URGENT : draw < 9 ? "tenant-" + draw : HOG);
                }
            }
            servedPerSecond =
                    served.values().stream().mapToInt(count -> count).sum() * 1e9 / (countUntil - countFrom) / ENGINES;
            System.out.printf(
                    "capacity %.2f, gate %s, %s, ceiling %s: urgent in SLO %.1f%%, hog %.2f, admitted %.2f/s, peak %d bytes%n",
                    capacity,
                    gate,
                    detector,
                    ceiling,
                    100.0 * urgentInSlo / urgentSent,
                    hogOverOthers(),
                    servedPerSecond,
                    peakBytes);
        }

        double hogOverOthers() {
            return served.get(HOG)
                    / IntStream.range(0, 9)
                            .map(tenant -> served.get("tenant-" + tenant))
                            .average()
                            .orElseThrow();
        }

        private void step() {
            now += STEP_NANOS;
            for (Endpoint endpoint : datastore.snapshot().endpoints()) {
                engines.get(endpoint.slot()).runUntil(now);
                if (now % SCRAPE_NANOS == 0) {
                    EngineStats stats = engines.get(endpoint.slot()).engine().stats();
                    var page = new EngineMetrics(
                            stats.waiting(), stats.running(), stats.kvUsage(), 64, scenario.model.kvTokens(), null);
                    datastore.report(endpoint, page, now, now + 40 * SCRAPE_NANOS);
                }
            }
            while (!alarms.isEmpty() && alarms.peek() <= now) {
                alarms.remove();
                admission.dispatch();
            }
        }

        private void send(Request plain, WorkloadRequest arrival, String tenant) {
            boolean urgent = tenant.equals(URGENT);
            boolean counted = arrival.arrivalNanos() >= countFrom;
            urgentSent += urgent && counted ? 1 : 0;
            long bytes = 4L * arrival.inputTokens();
            var observer = new Ticket.Observer() {
                private long held;

                @Override
                public void onQueued(long tookNanos) {
                    held = bytes;
                    queuedBytes += bytes;
                    peakBytes = Math.max(peakBytes, queuedBytes);
                }

                @Override
                public void onLeft(Ticket.Outcome outcome, long waitedNanos) {
                    queuedBytes -= held;
                }
            };
            admission
                    .submit(
                            new Ticket(bytes, null, null, observer),
                            new Request("model", "", plain.prompt(), true, true, 0, urgent ? 1 : 0, Map.of()),
                            tenant)
                    .thenAccept(lease -> {
                        served.merge(tenant, now >= countFrom && now < countUntil ? 1 : 0, Integer::sum);
                        serve(lease, arrival, urgent && counted);
                    });
        }

        private void serve(Lease lease, WorkloadRequest arrival, boolean judged) {
            VirtualEngine engine = engines.get(lease.picks().get(0).slot());
            var prompt = new Replay.WordlessPrompt(
                    lease.request().prompt().sequences().get(0), arrival.prompt());
            engine.engine().submit(prompt, 0, arrival.outputTokens(), new Job.Listener() {
                private long firstTokenAt;

                @Override
                public void onFirstToken() {
                    firstTokenAt = engine.now();
                    lease.onFirstChunk();
                }

                @Override
                public void onFinished() {
                    lease.close();
                    boolean inTime = firstTokenAt - arrival.arrivalNanos() <= SLO.ttftMillis() * 1e6
                            && engine.now() - firstTokenAt <= SLO.tpotMillis() * 1e6 * (arrival.outputTokens() - 1);
                    urgentInSlo += judged && inTime ? 1 : 0;
                }
            });
        }
    }
}
