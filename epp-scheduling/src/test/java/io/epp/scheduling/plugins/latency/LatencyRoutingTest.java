package io.epp.scheduling.plugins.latency;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.epp.datastore.EngineMetrics;
import io.epp.scheduling.Lease;
import io.epp.scheduling.TestPool;
import io.epp.scheduling.Traffic;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.config.ConfigLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class LatencyRoutingTest {
    private static final Map<String, String> TARGETS = new Latency(5, 0.05).asHeaders();
    private static final int TOKENS = 101;

    private Traffic traffic;
    private int prompts;

    private void start(int ranks, String config) throws Exception {
        traffic = new Traffic(new TestPool(ranks, config));
    }

    private Request fresh(int tokens) {
        return TestPool.request(++prompts, tokens);
    }

    /** Plays a lone answer on an engine with those speeds. Gives what was predicted for it, and what was measured. */
    private List<Latency> play(int rank, Request request, double prefillTokensPerSecond, double gap, int tokensPerEvent)
            throws Exception {
        Traffic.Call call = traffic.sendTo(rank, request);
        int tokens = request.prompt().tokens();
        traffic.pass(tokens * (1 + tokens / 65_536.0) / prefillTokensPerSecond + 1.5 * gap);
        if (request.streaming()) {
            call.begin();
        }
        traffic.pass((TOKENS - 1) * gap);
        if (request.streaming()) {
            call.stream((TOKENS - 1) / tokensPerEvent);
        } else {
            call.begin();
        }
        return List.of(call.lease().prediction().latency(), call.end(TOKENS));
    }

    private void teach(int rank, double prefillTokensPerSecond, double gap) throws Exception {
        for (int i = 0; i < 20; i++) {
            play(rank, fresh(4000), prefillTokensPerSecond, gap, 1);
        }
    }

    private Speed speedOf(int rank) {
        TestPool pool = traffic.pool;
        return pool.policy
                .ofKind(SpeedProducer.class)
                .get(0)
                .plugin()
                .speedsOf(pool.datastore.snapshot(), pool.clock.nanos())
                .get(pool.rank(rank));
    }

    @ParameterizedTest
    @CsvSource({"20000, 0.01, 1", "2000, 0.04, 1", "20000, 0.01, 4"})
    void learnsBothSpeedsAndPredictsBothTimesWhateverAnEventHolds(double prefill, double gap, int tokensPerEvent)
            throws Exception {
        start(1, ConfigLoader.defaultText());
        for (int i = 0; i < 40; i++) {
            play(0, fresh(2000 + 1000 * (i % 5)), prefill, gap, tokensPerEvent);
        }

        List<Latency> times = play(0, fresh(9000), prefill, gap, tokensPerEvent);

        assertThat(speedOf(0).prefillTokensPerSecond()).isCloseTo(prefill, withinPercentage(5));
        assertThat(speedOf(0).tokenGapSeconds()).isCloseTo(gap, withinPercentage(5));
        assertThat(times.get(0).ttft()).isCloseTo(times.get(1).ttft(), withinPercentage(10));
        assertThat(times.get(0).tpot()).isCloseTo(gap, withinPercentage(10));
    }

    @Test
    void answersThatAreNotStreamedTeachTheTimeOfAWholeAnswer() throws Exception {
        start(1, ConfigLoader.defaultText());
        List<Latency> times = List.of();
        for (int i = 0; i < 200; i++) {
            times = play(
                    0,
                    new Request("model", "", TestPool.prompt(++prompts, i % 2 == 0 ? 500 : 20_000), false),
                    4000,
                    0.02,
                    1);
        }

        assertThat(times.get(0).ttft()).isCloseTo(times.get(1).ttft(), withinPercentage(15));
        assertThat(speedOf(0).prefillTokensPerSecond()).isCloseTo(4000, withinPercentage(20));
    }

    @Test
    void slowEngineGetsLessOnlyOfTheRequestsThatHaveATarget() throws Exception {
        start(2, ConfigLoader.defaultText());
        teach(0, 10_000, 0.01);
        teach(1, 40_000, 0.01);

        assertThat(IntStream.range(0, 6).map(i -> serve(fresh(4000).withHeaders(TARGETS))))
                .containsOnly(1);
        assertThat(IntStream.range(0, 6).map(i -> serve(fresh(4000)))).contains(0, 1);
    }

    @Test
    void targetsStopSteeringWhileStreamsAreSeenOnlyInPartThoughOtherAnswersAreWhole() throws Exception {
        start(2, ConfigLoader.defaultText());
        teach(0, 10_000, 0.01);
        teach(1, 40_000, 0.01);

        for (int i = 0; i < 8; i++) {
            traffic.sendTo(1, fresh(10)).begin().hideRest().end(0);
            traffic.sendTo(1, new Request("model", "", TestPool.prompt(++prompts, 10), false))
                    .begin()
                    .end(1);
        }
        assertThat(IntStream.range(0, 6).map(i -> serve(fresh(4000).withHeaders(TARGETS))))
                .contains(0, 1);

        teach(1, 40_000, 0.01);
        assertThat(IntStream.range(0, 6).map(i -> serve(fresh(4000).withHeaders(TARGETS))))
                .containsOnly(1);
    }

    private int serve(Request request) {
        try (Lease lease = traffic.send(request).lease()) {
            return traffic.pool.rankOf(lease);
        }
    }

    /** Begins that many answers there, each with the targets. */
    private List<Traffic.Call> answering(int rank, int count) throws Exception {
        List<Traffic.Call> calls = new ArrayList<>();
        while (calls.size() < count) {
            calls.add(traffic.sendTo(rank, fresh(10).withHeaders(TARGETS)));
            traffic.pass(0.015);
            calls.get(calls.size() - 1).begin();
        }
        return calls;
    }

    @Test
    void longPrefillGoesWhereTheAnswersHaveTimeInHandThoughMoreAreThere() throws Exception {
        start(2, ConfigLoader.defaultText());
        List<Traffic.Call> old = answering(0, 5);
        traffic.pass(4);
        old.forEach(call -> call.stream(400));
        answering(1, 4);

        assertThat(serve(fresh(30_000))).isOne();
        assertThat(serve(fresh(30_000).withHeaders(TARGETS))).isZero();
    }

    @Test
    void prefillThatWouldCostYoungAnswersTheirTargetsWaitsUntilTheyHaveTimeInHand() throws Exception {
        start(1, ConfigLoader.defaultText());
        List<Traffic.Call> young = answering(0, 4);

        Traffic.Call held = traffic.send(fresh(20_000).withHeaders(TARGETS));
        assertThat(held.isWaiting()).isTrue();
        assertThat(traffic.pool.inFlight()).containsExactly(4);
        assertThat(serve(fresh(100).withHeaders(TARGETS)))
                .as("a short one passes it")
                .isZero();

        traffic.pass(0.5);
        young.forEach(call -> call.stream(50));
        traffic.pass(0.05);
        assertThat(held.lease().waitedSeconds()).isBetween(0.5, 0.56);
        assertThat(traffic.admission.heldRequests()).isZero();
    }

    @Test
    void holdEndsWithinTheTtftTargetOrWithTheClientOrTheProcess() throws Exception {
        start(1, ConfigLoader.defaultText());
        answering(0, 8);
        Traffic.Call patient = traffic.send(fresh(10_000).withHeaders(TARGETS));
        Traffic.Call leaving = traffic.send(fresh(10_000).withHeaders(TARGETS));

        traffic.admission.cancel(leaving.ticket);
        assertThat(traffic.admission.heldRequests()).isOne();
        traffic.pass(3);
        assertThat(patient.lease().waitedSeconds()).isBetween(0.05, 3.0);

        start(1, ConfigLoader.defaultText());
        answering(0, 8);
        Traffic.Call last = traffic.send(fresh(10_000).withHeaders(TARGETS));
        assertThat(last.isWaiting()).isTrue();
        traffic.admission.stopQueuing();
        assertThat(last.rank()).isZero();
    }

    @Test
    void ruleStandsAsideWhereTheGatewayShowsNoAnswers() throws Exception {
        start(1, ConfigLoader.defaultText());
        for (int i = 0; i < 8; i++) {
            traffic.send(fresh(100)).end(0);
        }
        answering(0, 8);

        assertThat(traffic.send(fresh(10_000).withHeaders(TARGETS)).isWaiting()).isFalse();
    }

    @ParameterizedTest
    @CsvSource({
        "x-llm-d-slo-ttft-ms, 250, 0.25",
        "x-slo-ttft-ms, ' 2.5 ', 0.0025",
        "x-slo-ttft-ms, 0, NaN",
        "x-slo-ttft-ms, -5, NaN",
        "x-slo-ttft-ms, 1e3, NaN"
    })
    void targetIsAPositiveNumberOfMilliseconds(String header, String value, double seconds) {
        assertThat(Latency.targetsOf(Request.OPAQUE.withHeaders(Map.of(header, value))))
                .isEqualTo(new Latency(seconds, Double.NaN));
    }

    private static final String GUIDE = """
plugins:
- {type: predicted-latency-producer, parameters: {streamingMode: true}}
- {type: slo-headroom-tier-filter, parameters: {epsilonExploreNeg: 0}}
- {type: latency-scorer}
- {type: latency-slo-admitter}
""";

    @ParameterizedTest
    @ValueSource(strings = {GUIDE, "plugins: [{type: predicted-latency-scorer, parameters: {epsilonExploreNeg: 0}}]"})
    void llmDsPluginsPackOntoTheSlowestEngineThatMeetsTheTargets(String config) throws Exception {
        start(3, config);
        for (int i = 0; i < 20; i++) {
            play(0, fresh(4000), 2000, 0.04, 1);
            play(1, fresh(4000), 8000, 0.02, 1);
            play(2, fresh(4000), 40_000, 0.01, 1);
        }

        assertThat(serve(fresh(4000).withHeaders(new Latency(1, 0.05).asHeaders())))
                .isOne();
        assertThat(serve(fresh(4000).withHeaders(new Latency(1, 0.015).asHeaders())))
                .isEqualTo(2);
        assertThat(serve(fresh(4000))).as("with no target, the fastest").isEqualTo(2);
    }

    @Test
    void admitterShedsOnlyANegativePriorityThatNoBusyEngineCanServeInTime() throws Exception {
        start(1, GUIDE);
        teach(0, 2000, 0.02);
        traffic.pool.report(0, new EngineMetrics(0, 3, 0.5, 16, 100_000, null));
        BiFunction<Integer, Double, Throwable> refusal = (priority, ttft) -> {
            Traffic.Call call = traffic.send(new Request(
                    "model",
                    "",
                    TestPool.prompt(++prompts, 4000),
                    true,
                    true,
                    0,
                    priority,
                    new Latency(ttft, 0.1).asHeaders()));
            traffic.admission.cancel(call.ticket);
            return call.refusal();
        };

        assertThat(refusal.apply(-1, 0.5)).isInstanceOf(Refusal.class);
        assertThat(refusal.apply(0, 0.5)).isNull();
        assertThat(refusal.apply(-1, 10.0)).isNull();
    }
}
