package io.epp.scheduling.plugins.cost;

import static io.epp.scheduling.TestPool.prompt;
import static io.epp.scheduling.TestPool.request;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.epp.datastore.EngineMetrics;
import io.epp.datastore.EngineMetrics.Lora;
import io.epp.scheduling.Lease;
import io.epp.scheduling.TestPool;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.config.ConfigLoader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

class DefaultPolicyTest {
    private static TestPool defaultPolicy(int ranks) throws Exception {
        return new TestPool(ranks, ConfigLoader.defaultText());
    }

    private static TestPool scoresOnly(int ranks) throws Exception {
        return new TestPool(ranks, "plugins: [{type: cost-scorer}, {type: spy-picker}]");
    }

    /** Requests past their prefill that share nothing. */
    private static void decoding(TestPool pool, int rank, int count) throws Exception {
        for (int i = 0; i < count; i++) {
            pool.startOn(rank, request(-1000 * rank - i - 1, 10)).onFirstChunk();
        }
    }

    private static void assertCosts(double[] scores, double... costs) {
        double least = Arrays.stream(costs).min().orElseThrow();
        assertThat(scores)
                .containsExactly(Arrays.stream(costs).map(cost -> least / cost).toArray(), within(1e-6));
    }

    private static EngineMetrics load(double waiting, double running, Lora lora) {
        return new EngineMetrics(waiting, running, 0, Double.NaN, Double.NaN, lora);
    }

    @Test
    void workedExampleOfTheManual() throws Exception {
        var pool = scoresOnly(3);
        pool.startOn(0, request(1, 8000)).close();
        decoding(pool, 0, 5);
        pool.startOn(0, request(2, 2000));
        decoding(pool, 1, 2);

        assertCosts(pool.totals(request(1, 8000, 3, 1000)), 22_792, 99_768, 33_256);
    }

    @Test
    void prefixSharedByRequestsInFlightIsCheaperToCopy() throws Exception {
        var pool = scoresOnly(2);
        for (int i = 0; i < 6; i++) {
            pool.startOn(0, request(1, 8000, 10 + i, 200)).onFirstChunk();
        }

        // k = 6 and m = 3, so the 8,000 tokens count 4 / (1 + 6 / 4) = 1.6 times.
        assertCosts(pool.totals(request(1, 8000, 2, 200)), 456 * 7, 456 + 1.6 * 8000);
    }

    @Test
    void demandForAPrefixEndsWithItsRequests() throws Exception {
        var pool = scoresOnly(2);
        List<Lease> leases = new ArrayList<>();
        for (int i = 0; i < 6; i++) {
            leases.add(pool.startOn(0, request(1, 8000, 10 + i, 200)));
        }
        leases.forEach(Lease::close);
        pool.startOn(0, request(5, 10)).close();

        assertCosts(pool.totals(request(1, 8000, 2, 200)), 456, 456 + 4 * 8000);
    }

    @Test
    void oneAtATimeShortRepeatsAndUnrelatedPromptsTakeTurns() throws Exception {
        var pool = defaultPolicy(4);

        for (int i = 0; i < 20; i++) {
            assertThat(pool.serve(request(1, 40))).isEqualTo(i % 4);
        }
        for (int i = 0; i < 20; i++) {
            assertThat(pool.serve(request(100 + i, 500 + 300 * i))).isEqualTo(i % 4);
        }
    }

    @Test
    void oneAtATimeALongerRepeatSpreadsOnceCopyingHasPaidOff() throws Exception {
        var pool = defaultPolicy(2);

        assertThat(pool.spread(request(1, 2000), 8)).containsExactly(8, 0);
        assertThat(pool.spread(request(1, 2000), 20)).containsExactly(10, 10);
    }

    @Test
    void oneAtATimeALongConversationStays() throws Exception {
        var pool = defaultPolicy(4);
        pool.serve(request(9, 40));

        for (int turn = 0; turn < 200; turn++) {
            assertThat(pool.serve(request(1, 4000 + 30 * turn))).isOne();
        }
    }

    @Test
    void conversationLeavesARankPastTheLoadBound() throws Exception {
        var pool = defaultPolicy(2);
        pool.startOn(0, request(1, 100_000)).close();
        decoding(pool, 0, 19);
        assertThat(pool.serve(request(1, 100_100))).isZero();

        decoding(pool, 0, 1);

        assertThat(pool.serve(request(1, 100_200))).isOne();
    }

    @Test
    void burstIsSpreadThoughScrapedValuesDifferSlightly() throws Exception {
        var pool = defaultPolicy(4);
        for (int rank = 0; rank < 4; rank++) {
            pool.report(rank, 0, 0.1 + rank / 1000.0);
        }

        for (int i = 0; i < 100; i++) {
            pool.start(request(i, 1000));
        }

        assertThat(pool.inFlight()).containsExactly(25, 25, 25, 25);
    }

    @Test
    void otherReplicasRequestsCountButOwnOnesAreNotCountedTwice() throws Exception {
        var pool = scoresOnly(4);
        decoding(pool, 0, 3);
        pool.report(0, load(1, 2, null));
        pool.report(1, load(2, 4, null));
        pool.startOn(2, request(7, 10)).close();
        pool.report(2, load(0, 1, null));

        // The rank without metrics is given the mean of the others' foreign requests: (0 + 6 + 0) / 3.
        assertCosts(pool.totals(request(1, 44)), 300 * 4, 300 * 7, 300, 300 * 3);

        pool.clock.advance(Duration.ofSeconds(3));
        assertCosts(pool.totals(request(2, 44)), 300 * 4, 300, 300, 300);
    }

    @Test
    void streamedPrefillCountsUntilItsFirstChunk() throws Exception {
        var pool = scoresOnly(2);
        Lease lease = pool.startOn(1, request(1, 3000));
        pool.clock.advance(Duration.ofMinutes(10));
        assertCosts(pool.totals(request(2, 44)), 300, 3300 * 2);

        lease.onFirstChunk();

        assertCosts(pool.totals(request(3, 44)), 300, 300 * 2);
    }

    @Test
    void unstreamedPrefillCountsWhileTheWaitingGaugeLeavesRoomForIt() throws Exception {
        var pool = scoresOnly(2);
        pool.report(0, load(0, 0, null));
        for (int tokens : new int[] {1000, 2000, 4000}) {
            pool.startOn(1, new Request("model", "", prompt(tokens, tokens), false));
        }
        pool.clock.advance(Duration.ofMillis(50));
        pool.report(1, load(1, 2, null));
        pool.startOn(1, new Request("model", "", prompt(5, 500), false));
        assertCosts(pool.totals(request(2, 44)), 300, (300 + 4000 + 500) * 5);

        // With the gauge stale, time alone retires them.
        pool.clock.advance(Duration.ofSeconds(3));
        assertCosts(pool.totals(request(3, 44)), 300, 300 * 5);
    }

    @Test
    void adapterPrefersWhereItRunsThenWhereItFits() throws Exception {
        var pool = scoresOnly(3);
        pool.report(0, load(0, 0, new Lora(1, Set.of("other"), Set.of())));
        pool.report(1, load(0, 0, new Lora(2, Set.of("other"), Set.of())));
        pool.report(2, load(0, 0, new Lora(1, Set.of("adapter"), Set.of())));

        assertCosts(pool.totals(new Request("adapter", "", prompt(1, 44), true)), 300 + 16_384, 300 + 1024, 300);
        assertCosts(pool.totals(new Request("base", "", prompt(1, 44), true)), 300, 300, 300);
    }

    @Test
    void mixesWithOtherScorersAndItsTieBreakSurvivesAWeight() throws Exception {
        var pool = new TestPool(2, """
                plugins: [{type: cost-scorer}, {type: kv-cache-utilization-scorer}]
                schedulingProfiles:
                  - name: mixed
                    plugins: [{pluginRef: cost-scorer, weight: 0.01}, {pluginRef: kv-cache-utilization-scorer, weight: 100}]
                """);
        for (int i = 0; i < 20; i++) {
            assertThat(pool.serve(request(i, 40))).isEqualTo(i % 2);
        }

        pool.report(0, 0, 0.11);
        pool.report(1, 0, 0.10);

        assertThat(pool.spread(request(1, 40), 6)).containsExactly(0, 6);
    }

    @Test
    void conversationBehindALongSharedSystemPromptKeepsItsFullMissPenalty() throws Exception {
        var pool = scoresOnly(2);
        for (int i = 0; i < 6; i++) {
            pool.startOn(i % 2, request(1, 32_768, 10 + i, 200)).onFirstChunk();
        }
        pool.startOn(0, request(1, 32_768, 2, 1024)).close();

        assertCosts(pool.totals(request(1, 32_768, 2, 1024, 3, 44)), 300 * 4, (300 + 4 * 1024) * 4);
    }

    @Test
    void veryLongConversationStaysOnABusyRank() throws Exception {
        var pool = defaultPolicy(2);
        pool.startOn(0, request(1, 400_000)).close();
        decoding(pool, 0, 10);

        assertThat(pool.serve(request(1, 401_000))).isZero();
    }

    @Test
    void adapterThatSpillsFromItsRankGoesWhereItFits() throws Exception {
        var pool = defaultPolicy(3);
        pool.report(0, load(0, 100, new Lora(1, Set.of("adapter"), Set.of())));
        pool.report(1, load(0, 0, new Lora(1, Set.of("other"), Set.of())));
        pool.report(2, load(0, 0, new Lora(2, Set.of("other"), Set.of())));

        assertThat(pool.serve(new Request("adapter", "", prompt(1, 44), true))).isEqualTo(2);
    }
}
