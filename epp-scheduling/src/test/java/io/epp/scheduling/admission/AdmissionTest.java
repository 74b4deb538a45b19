package io.epp.scheduling.admission;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.assertj.core.api.Assertions.within;

import io.epp.datastore.EndpointSpec;
import io.epp.scheduling.Lease;
import io.epp.scheduling.TestPool;
import io.epp.scheduling.admission.Ticket.Outcome;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.UsageLimit;
import io.epp.testing.Pools;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Random;
import java.util.concurrent.CompletionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class AdmissionTest {
    private static final String ONE_AT_A_TIME =
            "{name: d, type: concurrency-detector, parameters: {maxConcurrency: 1}}";
    private static final String FAIR = "defaultPriorityBand: {fairnessPolicyRef: round-robin-fairness-policy}";

    private final PriorityQueue<Long> alarms = new PriorityQueue<>();
    private final List<String> admitted = new ArrayList<>();
    private final Map<String, Ticket> tickets = new HashMap<>();
    private final Map<String, Outcome> outcomes = new HashMap<>();
    private TestPool pool;
    private Admission admission;

    private static String gated(String plugins, String flow) {
        return "featureGates: [flowControl]\nplugins: [{type: round-robin-fairness-policy}, " + plugins + "]\n"
                + "flowControl: {saturationDetector: {pluginRef: d}, " + flow + "}";
    }

    private void start(int ranks, String config) throws Exception {
        pool = new TestPool(ranks, config);
        admission = new Admission(
                pool.scheduler, pool.datastore, pool.clock, delay -> alarms.add(pool.clock.nanos() + delay), 1000);
    }

    /** One endpoint, busy with the request "first". */
    private void startFull(String plugins, String flow) throws Exception {
        start(1, gated(ONE_AT_A_TIME + plugins, flow));
        send("first", 0);
    }

    /** The name's first letter is the tenant. */
    private void send(String name, int priority, String... header) {
        send(name, name.substring(0, 1), priority, 10, header.length == 0 ? Map.of() : Map.of(header[0], header[1]));
    }

    private void send(String name, String tenant, int priority, long bytes, Map<String, String> headers) {
        var ticket = new Ticket(bytes, null, null, new Ticket.Observer() {
            @Override
            public void onLeft(Outcome outcome, long waitedNanos) {
                assertThat(outcomes.put(name, outcome)).isNull();
            }
        });
        tickets.put(name, ticket);
        admission
                .submit(ticket, new Request("m", "", Prompt.EMPTY, true, true, 0, priority, headers), tenant)
                .thenRun(() -> admitted.add(name));
        pass(0);
    }

    /** Only an alarm ever dispatches. */
    private void pass(int seconds) {
        for (int step = 0; step <= seconds; step++) {
            pool.clock.advance(Duration.ofSeconds(Math.min(step, 1)));
            while (!alarms.isEmpty() && alarms.peek() <= pool.clock.nanos()) {
                alarms.remove();
                admission.dispatch();
            }
        }
    }

    private String drain() throws Exception {
        for (int done = 0; done < admitted.size(); done++) {
            leaseOf(tickets.get(admitted.get(done))).close();
            pass(0);
        }
        return String.join(" ", admitted.subList(1, admitted.size()));
    }

    private static Lease leaseOf(Ticket ticket) throws Exception {
        try {
            return ticket.result.getNow(null);
        } catch (CompletionException e) {
            throw (Exception) e.getCause();
        }
    }

    private Overloaded.Kind refusalOf(String name) {
        return catchThrowableOfType(Overloaded.class, () -> leaseOf(tickets.get(name)))
                .kind();
    }

    @Test
    void withoutTheGateOnlyNegativePrioritiesAreShedAndNotForLongStaleMetrics() throws Exception {
        start(2, "plugins: []");
        send("unknown", -1);
        pool.report(0, 8, 0.1);
        pool.report(1, 0, 0.32);
        assertThat(admission.saturation()).isCloseTo((8 / 5.0 + 0.32 / 0.8) / 2, within(1e-9));
        send("shed", -1);
        send("normal", 0);
        pass(61);
        pool.report(1, 0, 0.32);
        send("stale", -1);

        assertThat(admitted).containsExactly("unknown", "normal", "stale");
        assertThat(refusalOf("shed")).isEqualTo(Overloaded.Kind.SATURATED);
        assertThat(admission.saturation()).isCloseTo((2 / 100.0 + 0.32 / 0.8) / 2, within(1e-9));
    }

    @Test
    void higherPriorityGoesFirstThenTenantsTakeTurns() throws Exception {
        startFull("", FAIR);
        List.of("a1", "a2", "a3", "c1", "b1", "b2").forEach(name -> send(name, 0));
        send("low", -1);
        send("top", 5);

        assertThat(drain()).isEqualTo("top a1 b1 c1 a2 b2 a3 low");
    }

    @ParameterizedTest
    @CsvSource({"fcfs, b a c d", "edf, b a c d", "slo-deadline, d a b c"})
    void orderingPoliciesIgnoreTenantsUnderStrictFairness(String policy, String order) throws Exception {
        startFull(
                ", {name: o, type: " + policy + "-ordering-policy}",
                "priorityBands: [{priority: 0, orderingPolicyRef: o}]");
        send("b", 0, "x-llm-d-slo-ttft-ms", "soon");
        send("a", 0, "x-llm-d-slo-ttft-ms", "5000");
        pass(1);
        send("c", 0);
        send("d", 0, "x-slo-ttft-ms", "3999");

        assertThat(drain()).isEqualTo(order);
    }

    @Test
    void agentsSessionsAreTenants() throws Exception {
        startFull(", {type: agent-identity, parameters: {additionalSessionHeaders: [X-Mine]}}", FAIR);
        send("a1", "", 0, 1, Map.of("x-mine", "a", "session-id", "z"));
        send("a2", "", 0, 1, Map.of("session_id", "a"));
        send("b1", "", 0, 1, Map.of("x-claude-code-session-id", "b"));

        assertThat(drain()).isEqualTo("a1 b1 a2");
    }

    @Test
    void fullQueueDisplacesOnlyThoseWithLessClaim() throws Exception {
        startFull("", "maxRequests: 4, " + FAIR);
        send("low", -1);
        List.of("a1", "a2", "a3", "a4", "a5", "b1", "b2", "b3").forEach(name -> send(name, 0));
        send("lower", -2);

        assertThat(drain()).isEqualTo("a1 b1 a2 b2");
        assertThat(List.of("low", "a3", "a4", "a5", "b3", "lower"))
                .allMatch(name -> refusalOf(name) == Overloaded.Kind.SATURATED);
    }

    @Test
    void byteLimitsCountOnlyWhatWaits() throws Exception {
        start(1, gated(ONE_AT_A_TIME, "maxBytes: 1Gi, priorityBands: [{priority: 1, maxBytes: '100'}]"));
        send("first", "t", 1, 5000, Map.of());
        send("fits", "t", 1, 100, Map.of());
        send("overBand", "t", 1, 1, Map.of());
        send("overMemory", "t", 0, 901, Map.of());
        send("last", "t", 0, 900, Map.of());

        assertThat(drain()).isEqualTo("fits last");
    }

    @Test
    void nobodyIsDisplacedInVainAndBytesPickTheTenantWhenTheyBind() throws Exception {
        startFull("", FAIR);
        send("big", "b", 0, 800, Map.of());
        List.of("a1", "a2", "a3").forEach(name -> send(name, 0));
        send("huge", "c", 0, 990, Map.of());
        assertThat(outcomes).containsOnlyKeys("first", "huge");

        send("fits", "c", 0, 300, Map.of());
        assertThat(drain()).isEqualTo("a1 fits a2 a3");
    }

    @Test
    void firstPodIsNotFloodedAndAPrefillPodAloneIsNoPool() throws Exception {
        start(0, gated("{name: d, type: utilization-detector}", "defaultRequestTTL: 500ms, noEndpointRequestTTL: 1h"));
        IntStream.range(0, 40).forEach(i -> send("r" + i, 0));
        pool.datastore.replace(
                List.of(new EndpointSpec("default", "p", Pools.spec(1).address(), Map.of("llm-d.ai/role", "prefill"))),
                "test");
        pass(5);
        pool.clock.advance(Duration.ofMillis(900));
        assertThat(outcomes).isEmpty();

        pool.datastore.replace(Pools.specs(1), "test");
        pass(0);
        assertThat(outcomes).hasSize(5);

        admission.stopQueuing();
        assertThat(refusalOf("r5")).isEqualTo(Overloaded.Kind.SHUTTING_DOWN);
    }

    @Test
    void pluginWithAMissingClassFailsItsRequestWithTheCause() throws Exception {
        var isQueued = new AtomicBoolean();
        startFull("", "");
        var ticket = new Ticket(
                1,
                endpoint -> {
                    if (isQueued.get()) {
                        throw new NoClassDefFoundError("lib/Gone");
                    }
                    return true;
                },
                null,
                new Ticket.Observer() {});
        admission.submit(ticket, Request.OPAQUE, "");
        send("next", 0);
        isQueued.set(true);

        assertThat(drain()).isEqualTo("next");
        assertThatThrownBy(() -> leaseOf(ticket)).hasMessageContaining("lib/Gone");
    }

    @Test
    void waitEndsAtItsBandsTtl() throws Exception {
        startFull("", "defaultRequestTTL: 10s, priorityBands: [{priority: 1, defaultRequestTTL: 0s}]");
        send("brief", 0);
        send("patient", 1);
        pass(9);
        assertThat(outcomes).doesNotContainKey("brief");
        pass(1);
        assertThat(refusalOf("brief")).isEqualTo(Overloaded.Kind.EXPIRED);
        pass(600);

        assertThat(drain()).isEqualTo("patient");
    }

    @Test
    void requestsWaitForThePoolToScaleFromZero() throws Exception {
        start(0, gated(ONE_AT_A_TIME, "defaultRequestTTL: 10s, noEndpointRequestTTL: 100s"));
        send("early", 0);
        pass(50);
        send("first", 0);
        send("second", 0);
        pass(50);
        assertThat(refusalOf("early")).isEqualTo(Overloaded.Kind.NO_ENDPOINTS);

        pool.datastore.replace(Pools.specs(1), "scaled");
        pass(5);

        assertThat(drain()).isEqualTo("second");
    }

    @Test
    void admittingReservesRoomUntilTheNextPageAndStalenessOpensTheGate() throws Exception {
        start(2, gated("{name: d, type: utilization-detector}", ""));
        pool.report(0, 9, 0);
        pool.report(1, 9, 0);
        IntStream.range(0, 50).forEach(i -> send("r" + i, 0));
        assertThat(admitted).isEmpty();

        pool.report(0, 2, 0);
        pool.report(1, 2, 0);
        pass(0);
        assertThat(admitted).hasSize(6);

        pass(4);
        assertThat(admitted).hasSize(50);
    }

    @Test
    void cancellingFreesAPlaceOrALeaseAndAReloadKeepsTheQueue() throws Exception {
        startFull("", "");
        List.of("gone", "a1", "a2", "b1").forEach(name -> send(name, 0));
        admission.cancel(tickets.get("gone"));
        assertThat(outcomes).containsEntry("gone", Outcome.EVICTED_CONTEXT_CANCELLED);

        admission.apply(new TestPool(1, gated(ONE_AT_A_TIME, FAIR)).policy.admission());
        admission.cancel(tickets.get("first"));
        pass(0);
        admission.cancel(tickets.get("a1"));
        pass(0);
        assertThat(admitted).containsExactly("first", "a1", "b1");

        admission.apply(new TestPool(1, "plugins: []").policy.admission());
        assertThat(admitted).endsWith("a2");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            static-usage-limit-policy, parameters: {threshold: 0.55} | 6 | 6 | 6
            priority-holdback-policy, parameters: {minCeiling: 0.25} | 10 | 7 | 3
            priority-holdback-policy, parameters: {minCeiling: 0.25, domain: value} | 10 | 4 | 3
            """)
    void ceilingsStopEachPriorityAtItsOwnSaturation(String policy, int top, int middle, int bottom) throws Exception {
        for (var expected : Map.of(90, top, 0, middle, -10, bottom).entrySet()) {
            start(
                    1,
                    gated(
                            "{name: d, type: concurrency-detector, parameters: {maxConcurrency: 10}}, {name: u, type: "
                                    + policy + "}",
                            "usageLimitPolicyPluginRef: u, priorityBands: [{priority: 90}, {priority: 0}, {priority: -10}]"));
            IntStream.range(0, 20).forEach(i -> send(expected.getKey() + "/" + i, expected.getKey()));

            assertThat(pool.inFlight()).containsExactly(expected.getValue());
        }
    }

    @Test
    void softCeilingThinsOutTheLowerBands() throws Exception {
        start(
                1,
                gated(
                        ONE_AT_A_TIME + ", {name: u, type: soft-reflective-ceiling-policy}",
                        "usageLimitPolicyPluginRef: u"));
        UsageLimit limit = pool.policy.admission().flow().usageLimit().plugin();
        BiFunction<Double, Integer, Long> openOf12 = (saturation, band) -> IntStream.range(0, 12)
                .filter(i -> limit.isOpen(saturation, band, List.of(2, 1, 0)))
                .count();

        assertThat(List.of(
                        openOf12.apply(0.65, 1),
                        openOf12.apply(0.65, 2),
                        openOf12.apply(0.8, 0),
                        openOf12.apply(0.8, 1),
                        openOf12.apply(1.0, 0)))
                .containsExactly(12L, 6L, 12L, 3L, 0L);
    }

    @Test
    void anyMixOfEventsDecidesEveryRequestOnceAndLeavesNothing() throws Exception {
        var random = new Random(7);
        start(2, gated(ONE_AT_A_TIME, "maxRequests: 12, defaultRequestTTL: 5s, " + FAIR));
        for (int i = 0; i < 5000; i++) {
            send("r" + i, "t" + random.nextInt(4), random.nextInt(3), random.nextInt(300), Map.of());
            admission.cancel(tickets.get(
                    random.nextBoolean()
                            ? admitted.get(Math.max(0, admitted.size() - 1 - random.nextInt(3)))
                            : "r" + Math.max(0, i - random.nextInt(9))));
            pass(random.nextInt(4) / 3);

            List<Ticket> waiting = IntStream.rangeClosed(Math.max(0, i - 200), i)
                    .mapToObj(n -> tickets.get("r" + n))
                    .filter(ticket -> !ticket.result.isDone())
                    .toList();
            assertThat(waiting).hasSizeLessThanOrEqualTo(12);
            assertThat(waiting.stream().mapToLong(ticket -> ticket.bytes).sum()).isLessThanOrEqualTo(1000);
            assertThat(pool.inFlight()).allMatch(count -> count == 1 || (count == 0 && waiting.isEmpty()));
        }
        tickets.values().forEach(admission::cancel);

        assertThat(outcomes).hasSize(5000).containsValues(Outcome.EVICTED_TTL, Outcome.REJECTED_CAPACITY);
        assertThat(pool.inFlight()).containsExactly(0, 0);
    }
}
