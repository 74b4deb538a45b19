package io.epp.sim.replay;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.epp.sim.engine.EngineModel;
import io.epp.sim.workload.Api;
import io.epp.sim.workload.Generated;
import io.epp.sim.workload.MooncakeTrace;
import io.epp.sim.workload.Text;
import io.epp.sim.workload.Workload;
import io.epp.sim.workload.WorkloadRequest;
import io.epp.testing.RealParts;
import java.util.List;
import java.util.function.ToDoubleFunction;
import org.junit.jupiter.api.Test;

/** The replay's mixed fleets, roles and closed loop, and what the policies gain on them. */
class FleetReplayTest {
    private static final Contender DEFAULT = Contender.NAMED.get(0);

    private static Scenario scenario(Workload workload, int engines, EngineModel model, Scenario.Fleet fleet) {
        return new Scenario(workload, engines, model, new Scenario.Slo(5000, 50), 1, Scenario.Replicas.ONE, fleet);
    }

    @Test
    void slowdownStretchesEveryTime() {
        Workload workload = Generated.NONE.generate(50, 1, 420_000, 1);
        Measures usual =
                Replay.measure(scenario(workload, 1, EngineModel.DENSE_8B, Scenario.Fleet.UNIFORM), DEFAULT, 0.03);
        Measures slow =
                Replay.measure(scenario(workload, 1, EngineModel.DENSE_8B, new Scenario.Fleet(1, 3, 0)), DEFAULT, 0.01);

        assertThat(slow.tpot()).isCloseTo(3 * usual.tpot(), withinPercentage(1));
        assertThat(slow.ttftMean()).isCloseTo(3 * usual.ttftMean(), withinPercentage(1));
    }

    @Test
    void prefillEnginesKeepLongPromptsFromStallingAnswers() {
        Workload workload = Generated.SHARED.generate(300, 64, 420_000, 1);
        Measures split =
                Replay.measure(scenario(workload, 4, EngineModel.DENSE_8B, new Scenario.Fleet(0, 1, 2)), DEFAULT, 0.5);
        Measures whole =
                Replay.measure(scenario(workload, 2, EngineModel.DENSE_8B, Scenario.Fleet.UNIFORM), DEFAULT, 1);

        assertThat(split.tpot()).isLessThan(0.85 * whole.tpot());
        assertThat(split.imbalance()).as("only two of the four answer").isGreaterThanOrEqualTo(2);
    }

    @Test
    void laterTurnWaitsForTheAnswerBeforeIt() {
        var turn = new WorkloadRequest(0, Text.EMPTY.then(1, 64_000), 10, Api.CHAT, true);
        List<WorkloadRequest> requests = List.of(turn, turn, turn, turn, turn.arrivingAt(1));
        var closed = new Workload("closed", requests, List.of(Workload.FIRST_TURN, 0L, 0L, 0L, Workload.FIRST_TURN));
        ToDoubleFunction<Workload> ttft = workload -> Replay.measure(
                        scenario(workload, 1, EngineModel.DENSE_8B, Scenario.Fleet.UNIFORM), DEFAULT, 0.01)
                .ttftMean();

        assertThat(ttft.applyAsDouble(closed)).isLessThan(100);
        assertThat(ttft.applyAsDouble(new Workload("open", requests))).isGreaterThan(1000);
    }

    @Test
    void defaultKnowsTheCpuTierAsWellAsEventsWould() {
        EngineModel model = EngineModel.DENSE_8B.withKvTokens(60_000).withCpuTokens(400_000);
        Scenario agents = scenario(Generated.AGENT.generate(600, 4, 120_000, 1), 4, model, Scenario.Fleet.UNIFORM);

        assertThat(Replay.measure(agents, DEFAULT, 1).hitRate())
                .isGreaterThan(
                        0.97 * Replay.measure(agents, Contender.PRECISE, 1).hitRate());
    }

    @Test
    void targetsCarryMoreOfTheConversationTraceOnAMixedFleet() throws Exception {
        var trace = new Workload(
                "conversation", MooncakeTrace.read(RealParts.fixture("traces/conversation_trace.jsonl.gz"), 3000));
        Scenario mixed = scenario(trace, 8, EngineModel.DENSE_8B, new Scenario.Fleet(4, 2, 0));

        assertThat(Replay.measure(mixed, Contender.SLO, 0.75).withinSlo())
                .isGreaterThan(Replay.measure(mixed, DEFAULT, 0.75).withinSlo() + 0.05);
    }
}
