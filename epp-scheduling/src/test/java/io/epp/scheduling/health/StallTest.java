package io.epp.scheduling.health;

import static io.epp.scheduling.TestPool.request;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.EngineMetrics;
import io.epp.datastore.Health.Outcome;
import io.epp.datastore.Health.State;
import io.epp.datastore.Vitals.Reach;
import io.epp.scheduling.Lease;
import io.epp.scheduling.TestPool;
import io.epp.scheduling.api.Handling;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.config.ConfigLoader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Rank 0 is the engine under test. The pages of the others stand still too, unless a test moves them. */
class StallTest {
    private static final Duration TIMEOUT = HealthMonitor.DEFAULT_STALL_TIMEOUT;

    private final TestPool pool = new TestPool(3, ConfigLoader.defaultText());
    private final double[] tokens = new double[3];
    private double kvUsage = 0.5;
    private double running;
    private Reach reach = Reach.ANSWERS;

    StallTest() throws Exception {
        pass(1, () -> {});
    }

    private void pass(int seconds, Runnable eachSecond) {
        for (int second = 0; second < seconds; second++) {
            pool.clock.advance(Duration.ofSeconds(1));
            eachSecond.run();
            for (int rank = 0; rank < 3; rank++) {
                if (rank == 0 && reach != Reach.ANSWERS) {
                    pool.datastore.noteNoPage(pool.rank(0), reach, pool.clock.nanos());
                } else {
                    pool.report(
                            rank,
                            new EngineMetrics(0, rank == 0 ? running : 0, rank == 0 ? kvUsage : 0, 16, 1e6, null));
                    pool.datastore.noteVitals(pool.rank(rank), tokens[rank], false, pool.clock.nanos());
                }
            }
            pool.scheduler.checkProgress(TIMEOUT);
        }
    }

    private Lease send() throws Exception {
        Lease lease = pool.startOn(0, request(1, 100));
        lease.onSent();
        return lease;
    }

    private State state(int rank) {
        return pool.rank(rank).health().state(pool.clock.nanos());
    }

    private void giveRoles(String... roles) {
        List<EndpointSpec> specs = new ArrayList<>();
        for (int rank = 0; rank < 3; rank++) {
            EndpointSpec spec = pool.rank(rank).spec();
            specs.add(new EndpointSpec(
                    spec.namespace(), spec.name(), spec.address(), Map.of(EndpointSpec.ROLE_LABEL, roles[rank])));
        }
        pool.datastore.replace(specs, "test");
    }

    private Lease sendSplit(int prefill, int decode) throws Exception {
        Lease lease =
                pool.scheduler.schedule(request(7, 9000), List.of(pool.rank(prefill), pool.rank(decode))::contains);
        assertThat(lease.placement().prefill()).isEqualTo(pool.rank(prefill));
        lease.onSent();
        return lease;
    }

    @Test
    void pausedEngineIsCutOffItsRequestIsToldAndProgressIsASignOfLife() throws Exception {
        List<Endpoint> told = new ArrayList<>();
        send().whenStuck(told::add);
        pass(9, () -> kvUsage -= 0.01);
        assertThat(told).isEmpty();

        pass(1, () -> {});
        assertThat(state(0)).isEqualTo(State.FAILING);
        assertThat(told).containsExactly(pool.rank(0));

        pass(1, () -> tokens[0]++);
        assertThat(state(0)).isEqualTo(State.RECOVERING);
    }

    @Test
    void waitsOfClientsThatGaveUpAddUp() throws Exception {
        for (int i = 0; i < 5; i++) {
            assertThat(state(0)).isEqualTo(State.OK);
            Lease lease = send();
            pass(2, () -> {});
            lease.close();
            pass(3, () -> {});
        }
        assertThat(state(0)).isEqualTo(State.FAILING);
    }

    @Test
    void engineThatStopsWithinItsAnswersIsCutOff() throws Exception {
        send().onFirstChunk();
        running = 1;
        pass(10, () -> {});

        assertThat(state(0)).isEqualTo(State.FAILING);
    }

    @Test
    void anyOneSignOfProgressIsEnough() throws Exception {
        Lease streaming = send();
        streaming.onFirstChunk();
        send();
        running = 2;
        for (Runnable sign : List.<Runnable>of(
                () -> kvUsage += 0.001, () -> tokens[0]++, () -> streaming.onToken(pool.clock.nanos()))) {
            pass(60, () -> {
                assertThat(state(0)).isEqualTo(State.OK);
                sign.run();
            });
        }
    }

    @Test
    void engineWithoutTokenCountersIsJudgedOnlyByStreamedRequestsThatItClaimsToRun() throws Exception {
        tokens[0] = Double.NaN;
        running = 1;
        pool.startOn(0, new Request("m", "", TestPool.prompt(1, 100), false)).onSent();
        pass(60, () -> {});
        send();
        running = 0;
        pass(60, () -> {});
        assertThat(state(0)).isEqualTo(State.OK);

        running = 2;
        pass(10, () -> {});
        assertThat(state(0)).isEqualTo(State.FAILING);
    }

    @Test
    void slowClientsAndRefusedRequestsAreNotTheEnginesSilence() throws Exception {
        pool.startOn(0, request(1, 100));
        send().onFirstChunk();
        for (int i = 0; i < 30; i++) {
            Lease bad = send();
            pass(1, () -> {});
            bad.onDecodeEnded(null);
            bad.close();
        }
        assertThat(state(0)).isEqualTo(State.OK);
    }

    @Test
    void hangingMetricsPortCountsOnlyWithARequestThatWaits() throws Exception {
        reach = Reach.SILENT;
        pass(60, () -> {});
        assertThat(state(0)).isEqualTo(State.OK);

        send();
        pass(10, () -> {});
        assertThat(state(0)).isEqualTo(State.FAILING);
    }

    @Test
    void engineThatAnswersSlowlyWithItsMetricsPortDownIsGivenLonger() throws Exception {
        reach = Reach.SILENT;
        for (int seconds : List.of(7, 13, 25, 25)) {
            Lease slow = send();
            pass(seconds, () -> {});
            assertThat(state(0)).isEqualTo(State.OK);
            slow.onFirstChunk();
        }
    }

    @Test
    void longPrefillThatAShortOneOvertakesIsNotBlamedOnDecode() throws Exception {
        giveRoles("prefill", "decode", "decode");
        running = 1;
        sendSplit(0, 1);
        pass(1, () -> kvUsage += 0.001);
        pool.scheduler
                .schedule(request(8, 3000), List.of(pool.rank(0), pool.rank(2))::contains)
                .onFirstChunk();
        pass(60, () -> kvUsage += 0.001);

        assertThat(state(1)).isEqualTo(State.OK);
    }

    @Test
    void faultsOfThePickerItselfBlameNobody() throws Exception {
        send();
        pool.clock.advance(Duration.ofSeconds(30));
        pass(1, () -> {});
        assertThat(state(0)).isEqualTo(State.OK);

        pool.datastore.snapshot().endpoints().forEach(endpoint -> pool.datastore.noteNoPage(endpoint, Reach.SILENT, 0));
        for (int second = 0; second < 30; second++) {
            pool.clock.advance(Duration.ofSeconds(1));
            pool.scheduler.checkProgress(TIMEOUT);
        }
        assertThat(state(0)).isEqualTo(State.OK);
    }

    @Test
    void splitRequestBlamesAPausedPrefillAndNotTheDecodeThatWaitsForIt() throws Exception {
        giveRoles("prefill", "decode", "decode");
        sendSplit(0, 1);
        pass(30, () -> {});

        assertThat(List.of(state(0), state(1))).containsExactly(State.FAILING, State.OK);
    }

    @Test
    void splitRequestBlamesAPausedDecodeOnlyOncePrefillIsThrough() throws Exception {
        giveRoles("prefill", "decode", "decode");
        sendSplit(0, 1);
        running = 1;
        pass(60, () -> kvUsage += 0.001);
        assertThat(state(1)).isEqualTo(State.OK);

        running = 0;
        pass(11, () -> {});
        assertThat(List.of(state(0), state(1))).containsExactly(State.OK, State.FAILING);
    }

    @Test
    void lastPrefillEngineIsSkippedOnlyByRequestsThatCanDoWithoutIt() throws Exception {
        giveRoles("prefill", "decode", "decode");
        pool.datastore.noteOutcome(pool.rank(0), Outcome.UNREACHABLE, pool.clock.nanos());
        var sglang = new Handling(Handling.plain("m").model(), null, false, false);

        assertThat(pool.start(request(1, 9000)).placement().prefill()).isNull();
        assertThat(pool.start(new Request("m", "", TestPool.prompt(2, 9000), true, true, 0, 0, Map.of(), sglang))
                        .placement()
                        .prefill())
                .isEqualTo(pool.rank(0));
    }
}
