package io.epp.scheduling.plugins.picker;

import static io.epp.scheduling.TestPool.request;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.epp.scheduling.TestPool;
import org.junit.jupiter.api.Test;

class PickersTest {
    /** Ranks whose totals are the given scores. */
    private static TestPool scored(String picker, double... scores) throws Exception {
        var pool = new TestPool(scores.length, "plugins: [{type: kv-cache-utilization-scorer}, " + picker + "]");
        for (int rank = 0; rank < scores.length; rank++) {
            pool.report(rank, 0, 1 - scores[rank]);
        }
        return pool;
    }

    private static void assertShares(TestPool pool, double... shares) throws Exception {
        int[] counts = pool.spread(request(1, 1), 6000);
        for (int rank = 0; rank < shares.length; rank++) {
            assertThat(counts[rank] / 6000.0).isCloseTo(shares[rank], within(shares[rank] == 0 ? 0 : 0.025));
        }
    }

    @Test
    void maxScoreListsFallbacksBestFirst() throws Exception {
        var pool = scored("{type: max-score-picker, parameters: {maxNumOfEndpoints: 9}}", 0.2, 0.9, 0.5);

        assertThat(pool.start(request(1, 1)).picks()).containsExactly(pool.rank(1), pool.rank(2), pool.rank(0));
    }

    @Test
    void maxScoreBreaksTiesByRequestsInFlightThenUniformly() throws Exception {
        var pool = scored("{type: max-score-picker, parameters: {maxNumOfEndpoints: 0}}", 1, 1, 0.5, 1);
        pool.startOn(0, request(1, 1));

        assertShares(pool, 0, 0.5, 0, 0.5);
    }

    @Test
    void maxScoreCanBreakTiesAtRandomAsTheGoPickersDo() throws Exception {
        var pool = scored("{type: max-score-picker, parameters: {tieBreak: random}}", 1, 1, 0.5, 1);
        pool.startOn(0, request(1, 1));

        assertShares(pool, 1 / 3.0, 1 / 3.0, 0, 1 / 3.0);
    }

    @Test
    void randomIgnoresScores() throws Exception {
        assertShares(scored("{type: random-picker}", 1, 0, 0, 0), 0.25, 0.25, 0.25, 0.25);
    }

    @Test
    void weightedRandomFollowsTheTotals() throws Exception {
        assertShares(scored("{type: weighted-random-picker}", 0.6, 0.3, 0.1, 0), 0.6, 0.3, 0.1, 0);
    }

    @Test
    void weightedRandomIsUniformWhenNoTotalIsPositive() throws Exception {
        assertShares(scored("{type: weighted-random-picker}", 0, 0), 0.5, 0.5);
    }
}
