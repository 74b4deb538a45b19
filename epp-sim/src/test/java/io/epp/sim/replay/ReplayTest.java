package io.epp.sim.replay;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Scorer;
import io.epp.sim.engine.EngineModel;
import io.epp.sim.workload.Api;
import io.epp.sim.workload.Generated;
import io.epp.sim.workload.MooncakeTrace;
import io.epp.sim.workload.Text;
import io.epp.sim.workload.Workload;
import io.epp.sim.workload.WorkloadRequest;
import io.epp.testing.RealParts;
import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ReplayTest {
    private static final EngineModel MODEL = EngineModel.DENSE_8B;
    private static final Scenario.Slo SLO = new Scenario.Slo(2000, 50);

    private static Contender named(String name) {
        return Contender.NAMED.stream()
                .filter(contender -> contender.name().equals(name))
                .findFirst()
                .orElseThrow();
    }

    private static Scenario scenario(Generated kind, int requests, long seed) {
        return new Scenario(kind.generate(requests, 8, MODEL.kvTokens(), seed), 8, MODEL, SLO, seed);
    }

    private static double capacity(Scenario scenario, String policy) {
        return Comparison.highestPassing(rate -> Replay.meetsSlo(scenario, named(policy), rate));
    }

    /** Each workload against the baselines that do best on it, and the least lead over the Go default. */
    @ParameterizedTest
    @CsvSource({
        "SHARED, sglang, 1.05",
        "ZIPF, sglang, 1.1",
        "HOT, least-requests, 5",
        "NONE, least-requests, 0.97",
        "AGENT, sglang, 0.97",
        "BURST, sglang, 0.97"
    })
    void defaultPolicyKeepsItsCapacity(Generated kind, String strongest, double lead) {
        Scenario scenario = scenario(kind, 4000, 7);

        double capacity = capacity(scenario, "default");

        assertThat(Replay.meetsSlo(scenario, named(strongest), capacity / 0.97))
                .as(strongest)
                .isFalse();
        assertThat(Replay.meetsSlo(scenario, named("go-default"), capacity / lead))
                .as("go-default")
                .isFalse();
    }

    @Test
    void replicasKeepTheirCapacityOnlyWithEventsOrSharedState() {
        Workload workload = Generated.AGENT.generate(4000, 8, MODEL.kvTokens(), 7);
        double alone = capacity(new Scenario(workload, 8, MODEL, SLO, 7), "default");
        Function<Boolean, Scenario> four = shared -> new Scenario(
                workload, 8, MODEL, SLO, 7, new Scenario.Replicas(4, shared, Duration.ofMillis(5), Duration.ZERO));

        assertThat(Replay.meetsSlo(four.apply(true), named("default"), 0.95 * alone))
                .isTrue();
        assertThat(Replay.meetsSlo(four.apply(false), Contender.PRECISE, 0.95 * alone))
                .isTrue();
        assertThat(Replay.meetsSlo(four.apply(false), named("default"), 0.85 * alone))
                .isFalse();
    }

    @Test
    void defaultPolicyLosesLittleWithoutStreaming() {
        Workload workload = Generated.AGENT.generate(4000, 8, MODEL.kvTokens(), 7);

        double streamed = capacity(new Scenario(workload, 8, MODEL, SLO, 7), "default");

        assertThat(capacity(new Scenario(workload.withoutStreaming(), 8, MODEL, SLO, 7), "default"))
                .isGreaterThan(0.95 * streamed);
    }

    @Test
    void defaultPolicyAnswersTheConversationTraceSoonerThanTheGoDefault() throws Exception {
        var trace = MooncakeTrace.read(RealParts.fixture("traces/conversation_trace.jsonl.gz"), 4000);
        var scenario = new Scenario(Workload.ofTrace("conversation", trace, 8), 8, MODEL, SLO, 7);

        assertThat(Replay.measure(scenario, named("default"), 0.9).ttftMean())
                .isLessThan(
                        0.9 * Replay.measure(scenario, named("go-default"), 0.9).ttftMean());
    }

    /** Sixty prompts in random order: four times what the GPUs hold, but host memory has room for all. */
    @Test
    void bothIndexesFindPrefixesThatOnlyHostMemoryHolds() {
        var random = new SplittableRandom(1);
        List<WorkloadRequest> requests = IntStream.range(0, 400)
                .mapToObj(i -> new WorkloadRequest(
                        i, Text.EMPTY.then(random.nextInt(60), 4096).then(-1 - i, 100), 10, Api.CHAT, true))
                .toList();
        var scenario = new Scenario(
                new Workload("w", requests), 4, MODEL.withKvTokens(16_000).withCpuTokens(100_000), SLO, 1);

        assertThat(Replay.measure(scenario, Contender.PRECISE, 0.1).hitRate()).isGreaterThan(0.9);
        assertThat(Replay.measure(scenario, named("default"), 0.1).hitRate()).isGreaterThan(0.9);
    }

    /** Requests of 2,000 tokens that arrive two at once, on one engine that admits one at a time. */
    private static Measures inPairs(String flowControl) {
        List<WorkloadRequest> requests = IntStream.range(0, 100)
                .mapToObj(i -> new WorkloadRequest(i / 2, Text.EMPTY.then(i + 1, 2000), 11, Api.CHAT, true))
                .toList();
        String config =
                "{apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, featureGates: [flowControl], plugins: [{type: concurrency-detector, name: d,"
                        + " parameters: {maxConcurrency: 1}}], flowControl: {saturationDetector: {pluginRef: d}"
                        + flowControl + "}}";
        return Replay.measure(
                new Scenario(new Workload("w", requests), 1, MODEL, SLO, 1),
                new Contender("gated", config, false),
                0.1);
    }

    @Test
    void waitInFlowControlCountsTowardsTheFirstTokenAndARefusalMissesTheSlo() {
        Measures queued = inPairs("");
        Measures expired = inPairs(", defaultRequestTTL: 10ms");

        assertThat(queued.refused()).isZero();
        assertThat(queued.withinSlo()).isOne();
        assertThat(expired.refused()).isEqualTo(0.5);
        assertThat(expired.withinSlo()).isEqualTo(0.5);
        // The second of a pair waits for the first one's prefill and its ten further tokens.
        assertThat(queued.ttftP90()).isGreaterThan(2 * expired.ttftMean() + 50);
    }

    @Test
    void pluginThatThrowsIsSkippedAndNamed() throws Exception {
        Scenario scenario = scenario(Generated.values()[0], 50, 1);
        Scorer broken = (cycle, candidates, scores) -> {
            throw new IllegalStateException("no input");
        };
        var contender = new Contender(
                "mine",
                "{apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, plugins: [{type: broken}]}",
                false,
                List.of(PluginType.withoutParameters("broken", () -> broken)),
                false);

        Measures measures = Replay.measure(scenario, contender, 0.1);

        assertThat(measures.withinSlo()).isOne();
        assertThat(measures.pluginFaults()).singleElement().asString().contains("broken", "no input");
    }

    @Test
    void measuresOfALoneRequestFollowFromTheStepFormula() {
        List<WorkloadRequest> requests = IntStream.range(0, 500)
                .mapToObj(i -> new WorkloadRequest(i, Text.EMPTY.then(0, 1024).then(i + 1, 1024), 11, Api.CHAT, true))
                .toList();
        var scenario = new Scenario(new Workload("w", requests), 2, MODEL, SLO, 1);

        Measures measures = Replay.measure(scenario, named("round-robin"), 0.1);

        // 6.5 ms + 1,024 * (27 us + 1,536 * 1 ns) + 1,024 * 50 ns; then 6.5 ms + 27 us + 2,054 * 50 ns.
        assertThat(measures.ttftMean()).isCloseTo(35.77, withinPercentage(1));
        assertThat(measures.ttftP90()).isCloseTo(35.77 * 1.08, withinPercentage(1));
        assertThat(measures.tpot()).isCloseTo(6.63, withinPercentage(1));
        assertThat(measures.hitRate()).isEqualTo(0.5);
        assertThat(measures.imbalance()).isOne();
        assertThat(measures.withinSlo()).isOne();
    }

    /** On two ranks, following the cache gives an imbalance of 2. At 10 a second the first prefill is still pending. */
    @ParameterizedTest
    @CsvSource({
        "round-robin, 20, 1, 1",
        "least-requests, 20, 1, 1",
        "go-default, 20, 1, 2",
        "llm-d-guide, 200, 10, 2",
        "sglang, 60, 10, 2",
        "sglang, 200, 10, 1",
        "dynamo, 20, 1, 2",
        "dynamo, 20, 10, 1",
        "lmetric, 20, 1, 2",
        "lmetric, 20, 10, 1"
    })
    void baselineTreatsOverlappingRequestsForOnePrefixByItsRule(
            String policy, int count, double rate, double imbalance) {
        List<WorkloadRequest> requests = IntStream.range(0, count)
                .mapToObj(i -> new WorkloadRequest(i, Text.EMPTY.then(0, 8000).then(i + 1, 10), 1000, Api.CHAT, true))
                .toList();
        var roomy = MODEL.withKvTokens(10_000_000);
        var scenario = new Scenario(new Workload("w", requests), 2, roomy, SLO, 1);

        assertThat(Replay.measure(scenario, named(policy), rate).imbalance()).isCloseTo(imbalance, within(0.35));
    }

    @Test
    void sameSeedGivesTheSameResultAndAnotherDoesNot() {
        Comparison first = Comparison.of(scenario(Generated.ZIPF, 300, 1), Contender.NAMED, null, true, run -> {});

        assertThat(Comparison.of(scenario(Generated.ZIPF, 300, 1), Contender.NAMED, null, true, run -> {}))
                .isEqualTo(first);
        assertThat(Replay.measure(scenario(Generated.ZIPF, 300, 2), named("default"), first.rate()))
                .isNotEqualTo(first.rows().get(0).atRate());
    }

    @ParameterizedTest
    @CsvSource({"0.3, 0.3", "7.7, 7.7", "0.001, 0", "1e9, 4096"})
    void capacitySearchFindsTheLimit(double limit, double expected) {
        assertThat(Comparison.highestPassing(rate -> rate <= limit)).isBetween(expected / 1.005, expected);
    }
}
