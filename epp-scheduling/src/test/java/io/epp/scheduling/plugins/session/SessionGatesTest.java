package io.epp.scheduling.plugins.session;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.EngineMetrics;
import io.epp.scheduling.TestPool;
import io.epp.scheduling.Traffic;
import io.epp.scheduling.api.Admitter;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.SessionProducer;
import io.epp.scheduling.config.ConfigLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SessionGatesTest {
    private static final int CACHE_TOKENS = 100_000;

    private Traffic traffic;

    private void start(int ranks, String config) throws Exception {
        traffic = new Traffic(new TestPool(ranks, config));
        for (int rank = 0; rank < ranks; rank++) {
            traffic.pool.report(rank, new EngineMetrics(0, 0, 0, 16, CACHE_TOKENS, null));
        }
    }

    private static Request turn(int session, int tokens) {
        return TestPool.request(session, tokens).withHeaders(Map.of("session-id", "s" + session));
    }

    private int answer(Request request) {
        Traffic.Call call = traffic.send(request).begin();
        int rank = call.rank();
        call.end(1);
        return rank;
    }

    /** Three sessions of 30,000 tokens take turns, each after that pause. */
    private void runThreeSessions(int rounds, int pauseSeconds) {
        for (int i = 0; i < 3 * rounds; i++) {
            answer(turn(1 + i % 3, 30_000));
            traffic.pass(pauseSeconds / 3.0);
        }
    }

    @Test
    void newSessionWaitsWhileOthersFillTheCacheAndGoesOnceTheyAreIdle() throws Exception {
        start(1, ConfigLoader.withSessionGate(ConfigLoader.defaultText()));
        runThreeSessions(150, 6);
        runThreeSessions(1, 3);

        Traffic.Call first = traffic.send(turn(4, 30_000));
        assertThat(traffic.send(turn(9, 300)).isWaiting()).as("a short prompt").isFalse();
        runThreeSessions(5, 3);
        Traffic.Call second = traffic.send(turn(5, 90_000));
        assertThat(first.isWaiting()).isTrue();

        traffic.pass(7);
        assertThat(first.isWaiting()).isFalse();
        assertThat(second.isWaiting()).isTrue();
    }

    @Test
    void newSessionIsRefusedAfterItsLongestWait() throws Exception {
        start(1, "plugins: [{type: session-gate, parameters: {maxWait: 10s}}]");
        runThreeSessions(150, 6);
        runThreeSessions(1, 3);
        Traffic.Call call = traffic.send(turn(4, 30_000));

        runThreeSessions(4, 3);

        assertThat(call.refusal())
                .isInstanceOfSatisfying(
                        Refusal.class, refusal -> assertThat(refusal.kind()).isEqualTo(Refusal.Kind.OVERLOADED));
    }

    @Test
    void trafficWithoutFollowUpsIsNeverHeld() throws Exception {
        start(1, "plugins: [{type: session-gate}]");

        assertThat(IntStream.range(1, 400).mapToObj(session -> traffic.send(turn(session, 30_000))))
                .noneMatch(Traffic.Call::isWaiting);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "idleGracePeriod: 10s, forceAdmitTimeout: 60s",
                "idleLeaseSeconds: 10, headWaitStarvationMs: 60000"
            })
    void thunderAgentKeepsSessionsOnTheirPodsAndPausesIdleOnesForNewOnes(String parameters) throws Exception {
        start(2, "plugins: [{type: agent-identity}, {type: thunder-agent, parameters: {" + parameters + "}}]");
        int home = answer(turn(1, 70_000));
        assertThat(answer(turn(2, 70_000))).isNotEqualTo(home);

        Traffic.Call newcomer = traffic.send(turn(3, 70_000));
        traffic.pass(8);
        assertThat(answer(turn(2, 71_000))).isNotEqualTo(home);
        assertThat(newcomer.isWaiting()).isTrue();
        traffic.pass(3);
        assertThat(newcomer.rank()).isEqualTo(home);

        Traffic.Call paused = traffic.send(turn(1, 71_000));
        traffic.pass(59);
        assertThat(paused.isWaiting()).as("its pod is taken by a running turn").isTrue();
        traffic.pass(2);
        assertThat(paused.rank()).isEqualTo(home);
    }

    @Test
    void sessionStateCountsTurnsAndTokensUntilItsTtl() throws Exception {
        List<SessionProducer.State> seen = new ArrayList<>();
        var reader = new PluginType<>("reader", None.class, (none, context) -> {
            SessionProducer sessions = context.require(SessionProducer.DEFAULT, SessionProducer.class);
            return (Admitter) cycle -> seen.add(sessions.stateOf(cycle));
        });
        traffic = new Traffic(new TestPool(
                1,
                "plugins: [{type: session-state-producer, parameters: {evictionTtlSeconds: 60}}, {type: reader}]",
                reader));

        traffic.send(turn(1, 100)).begin().end(7);
        Traffic.Call running = traffic.send(turn(1, 200));
        answer(turn(1, 300));
        running.end(1);
        traffic.pass(61);
        answer(turn(1, 400));

        assertThat(seen)
                .extracting(state ->
                        state == null ? "none" : state.turns() + " " + state.running() + " " + state.lastTotalTokens())
                .containsExactly("none", "1 0 107", "2 1 107", "none");
    }

    record None() {}
}
