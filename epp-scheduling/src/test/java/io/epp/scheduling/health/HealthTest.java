package io.epp.scheduling.health;

import static io.epp.scheduling.TestPool.request;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.datastore.Health.Cause;
import io.epp.datastore.Health.Outcome;
import io.epp.datastore.Health.State;
import io.epp.datastore.Vitals.Reach;
import io.epp.scheduling.Lease;
import io.epp.scheduling.RequestProgress;
import io.epp.scheduling.TestPool;
import io.epp.scheduling.api.Handling;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestObserver;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.scheduling.config.ConfigLoader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** How outcomes and scrapes move an endpoint between the states of its health. */
class HealthTest {
    private final TestPool pool = new TestPool(4, ConfigLoader.defaultText());
    private int prompts;

    HealthTest() throws Exception {}

    private Request fresh() {
        return request(++prompts, 1000);
    }

    private static Request lookup() {
        return handled(null, false, true);
    }

    private static Request handled(SplitObstacle obstacle, boolean runsModel, boolean isRepeatable) {
        var handling = new Handling(Handling.plain("").model(), obstacle, true, false, runsModel, isRepeatable);
        return new Request("", "", Prompt.EMPTY, false, false, 0, 0, Map.of(), handling);
    }

    private static void end(Lease lease, Outcome outcome) {
        try (lease) {
            if (outcome == Outcome.ANSWERED) {
                lease.onFirstChunk();
            }
            lease.onDecodeEnded(outcome);
            if (outcome != Outcome.ANSWERED && outcome != Outcome.CUT_SHORT) {
                lease.onFailed();
            }
        }
    }

    private void serve(int rank, Outcome outcome, int times) throws Exception {
        for (int i = 0; i < times; i++) {
            end(pool.startOn(rank, fresh()), outcome);
            pool.clock.advance(Duration.ofMillis(1));
        }
    }

    private State state(int rank) {
        return pool.rank(rank).health().state(pool.clock.nanos());
    }

    private void page(int rank, boolean isAsleep) {
        pool.datastore.noteVitals(pool.rank(rank), 0, isAsleep, pool.clock.nanos());
    }

    @ParameterizedTest
    @CsvSource({
        "SERVER_ERROR, 3, SERVER_ERRORS",
        "ERROR_EVENT, 3, ERROR_EVENTS",
        "BROKEN_OFF, 3, CUT_STREAMS",
        "CUT_SHORT, 5, CUT_STREAMS",
        "UNREACHABLE, 1, UNREACHABLE"
    })
    void eachFaultCutsOffAfterFewFailuresAndAProbeHealsIt(Outcome outcome, int failures, Cause cause) throws Exception {
        for (int rank = 0; rank < 4; rank++) {
            serve(rank, Outcome.ANSWERED, 60);
        }
        serve(0, outcome, failures - 1);
        assertThat(state(0)).isEqualTo(State.OK);

        serve(0, outcome, 1);
        assertThat(pool.rank(0).health().cause(pool.clock.nanos())).isEqualTo(cause);
        assertThat(pool.spread(request(0, 1), 20)[0]).isZero();

        pool.clock.advance(Duration.ofSeconds(3));
        Lease probe = pool.start(fresh());
        assertThat(pool.rankOf(probe)).isZero();
        assertThat(probe.standIns()).hasSize(2).doesNotContain(pool.rank(0));
        end(probe, Outcome.ANSWERED);
        assertThat(state(0)).isEqualTo(State.OK);
    }

    @Test
    void neitherALookupNorAnOlderAnswerHeals() throws Exception {
        Lease older = pool.startOn(0, fresh());
        serve(0, Outcome.SERVER_ERROR, 3);
        pool.clock.advance(Duration.ofSeconds(5));

        end(older, Outcome.ANSWERED);
        end(pool.startOn(0, lookup()), Outcome.ANSWERED);

        assertThat(state(0)).isEqualTo(State.FAILING);
        assertThat(pool.spread(lookup(), 12)[0]).isZero();
    }

    @Test
    void engineThatBreaksOffIsNotHealedByAFirstToken() throws Exception {
        serve(0, Outcome.BROKEN_OFF, 3);
        pool.startOn(0, fresh()).onFirstChunk();

        assertThat(state(0)).isEqualTo(State.FAILING);
    }

    @Test
    void probeGoesOutEvenIfEveryRequestIsCachedElsewhere() throws Exception {
        Request conversation = request(0, 20_000);
        end(pool.startOn(1, conversation), Outcome.ANSWERED);
        serve(0, Outcome.SERVER_ERROR, 3);

        pool.clock.advance(Duration.ofSeconds(2));
        assertThat(pool.spread(conversation, 5)).containsExactly(0, 5, 0, 0);
        pool.clock.advance(Duration.ofSeconds(1));
        assertThat(pool.spread(conversation, 5)).containsExactly(1, 4, 0, 0);
    }

    @Test
    void requestThatCannotBeRetriedIsTheLastChoiceForAProbe() throws Exception {
        Request stored = handled(null, true, false);
        serve(0, Outcome.SERVER_ERROR, 3);

        pool.clock.advance(Duration.ofSeconds(15));
        assertThat(pool.spread(stored, 12)[0]).isZero();
        pool.clock.advance(Duration.ofSeconds(1));
        assertThat(pool.spread(stored, 12)[0]).isOne();
    }

    @Test
    void probeThatWasABadRequestIsSoonFollowedByAnother() throws Exception {
        serve(0, Outcome.SERVER_ERROR, 9);
        serve(0, null, 1);
        pool.clock.advance(Duration.ofSeconds(1));

        assertThat(pool.rank(0).health().takesRequest(pool.clock.nanos())).isTrue();
    }

    @Test
    void requestForStoredStateStaysWithItsBusyEngineAndHasNoStandIn() throws Exception {
        serve(0, Outcome.BUSY, 1);
        Request followUp = handled(SplitObstacle.STORED_STATE, true, false);

        assertThat(pool.spread(followUp, 4)).containsOnly(1);
        assertThat(pool.start(followUp).standIns()).isEmpty();
    }

    @Test
    void promptsThatFailOnASoundSiblingTooDoNotCutOffTheirHome() throws Exception {
        for (int i = 0; i < 8; i++) {
            Request bad = fresh();
            end(pool.startOn(0, bad), Outcome.SERVER_ERROR);
            end(pool.startOn(1, bad), Outcome.SERVER_ERROR);
        }
        assertThat(List.of(state(0), state(1))).containsOnly(State.OK);
    }

    @Test
    void clientsThatTireOfALongPrefillDoNotCutOffItsEngine() throws Exception {
        serve(1, Outcome.ANSWERED, 60);
        for (int i = 0; i < 20; i++) {
            Lease impatient = pool.startOn(0, fresh());
            pool.clock.advance(Duration.ofSeconds(1));
            pool.datastore.noteToken(pool.rank(0), pool.clock.nanos());
            end(impatient, Outcome.CUT_SHORT);
        }
        assertThat(state(0)).isEqualTo(State.OK);
    }

    @Test
    void sleeperGetsNoWorkAndRecoversWhenItWakes() throws Exception {
        page(0, true);
        pool.clock.advance(Duration.ofMinutes(1));
        assertThat(pool.spread(request(0, 1), 20)[0]).isZero();
        assertThatThrownBy(() -> pool.startOn(0, fresh())).hasMessageContaining("asleep");
        pool.startOn(0, lookup()).close();

        page(0, false);
        assertThat(state(0)).isEqualTo(State.RECOVERING);
        end(pool.start(fresh()), Outcome.ANSWERED);
        assertThat(state(0)).isEqualTo(State.OK);
    }

    @Test
    void busyEngineIsPassedOverBrieflyAndIsNotFailing() throws Exception {
        serve(0, Outcome.BUSY, 30);
        assertThat(pool.rank(0).health().isFailing()).isFalse();
        assertThat(pool.spread(request(0, 1), 12)[0]).isZero();

        pool.clock.advance(Duration.ofMillis(500));
        assertThat(pool.spread(request(0, 1), 12)[0]).isEqualTo(3);
    }

    @Test
    void portThatIsDownCountsOnlyWithAFailureAndItsReturnIsASignOfLife() throws Exception {
        pool.datastore.noteNoPage(pool.rank(0), Reach.REFUSED, pool.clock.nanos());
        serve(0, Outcome.ANSWERED, 5);
        assertThat(state(0)).isEqualTo(State.OK);

        serve(0, Outcome.BUSY, 1);
        assertThat(pool.rank(0).health().cause(pool.clock.nanos())).isEqualTo(Cause.UNREACHABLE);

        page(0, false);
        assertThat(state(0)).isEqualTo(State.RECOVERING);
    }

    @Test
    void poolWhoseEnginesAllFailIsNamedAndStillServed() throws Exception {
        for (int i = 0; i < 100; i++) {
            end(pool.start(fresh()), Outcome.SERVER_ERROR);
        }
        assertThat(pool.datastore.snapshot().endpoints())
                .allMatch(endpoint -> endpoint.health().isFailing());
        assertThat(pool.spread(request(0, 1), 4)).containsOnly(1);
    }

    @Test
    void promptThatFailsEverywhereIsNotHeldAgainstTheEngines() throws Exception {
        for (int i = 0; i < 100; i++) {
            end(pool.start(request(0, 1000)), Outcome.SERVER_ERROR);
        }
        assertThat(pool.datastore.snapshot().endpoints())
                .noneMatch(endpoint -> endpoint.health().isFailing());
    }

    @Test
    void retryLeavesTheEngineThatFailedItEvenIfThatHasItCached() throws Exception {
        end(pool.startOn(2, request(0, 20_000)), Outcome.ANSWERED);
        end(pool.startOn(2, request(0, 20_000, 1, 100)), Outcome.SERVER_ERROR);

        assertThat(pool.serve(request(0, 20_000, 2, 100))).isEqualTo(2);
        assertThat(pool.serve(request(0, 20_000, 1, 100))).isNotEqualTo(2);
    }

    @Test
    void refusalGivesBackOnlyTheCreditThatItAdded() throws Exception {
        end(pool.startOn(2, request(0, 1024)), Outcome.ANSWERED);
        end(pool.startOn(2, request(0, 1024, 1, 4096)), null);

        assertThat(pool.startOn(2, request(0, 1024, 1, 4096)).predictedTokens()).isEqualTo(1024);
    }

    @Test
    void trimmedRequestKeepsLittleAndStillGivesBackItsCredit() throws Exception {
        end(pool.startOn(2, request(0, 1024)), Outcome.ANSWERED);
        Lease lease = pool.startOn(2, request(0, 1024, 1, 900_000));

        assertThat(lease.trim().prompt().tokens()).isEqualTo(901_024);
        assertThat(lease.heapBytes()).isLessThan(17_000);
        end(lease, null);
        assertThat(pool.startOn(2, request(0, 1024, 1, 900_000)).predictedTokens())
                .isEqualTo(1024);
    }

    @Test
    void pluginThatIsNotBuiltInSeesTheWholePromptToTheEnd() throws Exception {
        List<Integer> blocks = new ArrayList<>();
        RequestObserver observer = (summary, cycle) ->
                blocks.add(cycle.request().prompt().sequences().get(0).blocks());
        var custom = new TestPool(
                1,
                "plugins: [{type: mine}, {type: cost-scorer}]",
                PluginType.withoutParameters("mine", () -> observer));
        Lease lease = custom.start(request(1, 640_000));
        var progress = new RequestProgress(custom.scheduler, "", 0);
        progress.onPicked(lease);

        lease.trim();
        progress.finish(RequestSummary.Ending.COMPLETED, null, null, 0);

        assertThat(blocks).containsExactly(10_000);
    }

    @Test
    void answerRestoresCreditThatItSharedWithARefusedRequest() throws Exception {
        Lease refused = pool.startOn(2, request(0, 4096));
        Lease answered = pool.startOn(2, request(0, 4096));
        end(refused, null);
        end(answered, Outcome.ANSWERED);

        assertThat(pool.startOn(2, request(0, 4096)).predictedTokens()).isEqualTo(4096);
    }

    @Test
    void oneClientThatLeavesWithAllItsStreamsEjectsNobody() throws Exception {
        for (int rank = 0; rank < 4; rank++) {
            serve(rank, Outcome.ANSWERED, 60);
        }
        List<Lease> open = new ArrayList<>();
        for (int i = 0; i < 50; i++) {
            open.add(pool.startOn(0, fresh()));
        }
        pool.clock.advance(Duration.ofSeconds(1));
        open.forEach(lease -> end(lease, Outcome.CUT_SHORT));

        assertThat(state(0)).isEqualTo(State.OK);
    }

    @Property(seed = "15", tries = 10)
    void faultsThatClientsCauseEverywhereEjectNobody(@ForAll long seed) throws Exception {
        var random = new Random(seed);
        var noisy = new TestPool(4, ConfigLoader.defaultText());
        for (int i = 0; i < 5000; i++) {
            int draw = random.nextInt(10);
            Outcome failure = draw == 0 ? Outcome.CUT_SHORT : draw == 1 && i > 100 ? Outcome.SERVER_ERROR : null;
            end(noisy.start(request(i, 8)), draw < 3 ? failure : Outcome.ANSWERED);
            noisy.clock.advance(Duration.ofMillis(20));
            assertThat(noisy.datastore.snapshot().endpoints())
                    .noneMatch(endpoint -> endpoint.health().isFailing());
        }
    }
}
