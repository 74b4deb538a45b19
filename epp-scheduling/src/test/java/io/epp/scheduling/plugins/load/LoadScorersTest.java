package io.epp.scheduling.plugins.load;

import static io.epp.scheduling.TestPool.request;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.EngineMetrics;
import io.epp.datastore.EngineMetrics.Lora;
import io.epp.scheduling.TestPool;
import java.time.Duration;
import java.util.Set;
import org.junit.jupiter.api.Test;

class LoadScorersTest {
    private static TestPool poolWith(int ranks, String scorer) throws Exception {
        return new TestPool(ranks, "plugins: [{type: " + scorer + "}, {type: spy-picker}]");
    }

    @Test
    void queueScoreIsScaledBetweenTheLongestAndShortest() throws Exception {
        var pool = poolWith(3, "queue-scorer");
        pool.report(0, 2, 0);
        pool.report(1, 10, 0);
        pool.report(2, 4, 0);

        assertThat(pool.totals(request(1, 1))).containsExactly(1, 0, 0.75);
    }

    @Test
    void equalQueuesAllScoreOne() throws Exception {
        var pool = poolWith(2, "queue-scorer");
        pool.report(0, 5, 0);
        pool.report(1, 5, 0);

        assertThat(pool.totals(request(1, 1))).containsExactly(1, 1);
    }

    @Test
    void f8AbsentKvUsageScoresAsTheMeanNotAsIdle() throws Exception {
        var pool = poolWith(3, "kv-cache-utilization-scorer");
        pool.report(0, 0, 0.75);
        pool.report(1, 0, 0.25);
        pool.report(2, 0, Double.NaN);

        assertThat(pool.totals(request(1, 1))).containsExactly(0.25, 0.75, 0.5);
    }

    @Test
    void unknownSignalTiesExactlyWithEqualKnownOnes() throws Exception {
        var pool = poolWith(4, "kv-cache-utilization-scorer");
        for (int rank = 0; rank < 3; rank++) {
            pool.report(rank, 0, 0.3);
        }

        assertThat(pool.totals(request(1, 1))).containsOnly(1 - 0.3);
    }

    @Test
    void staleEmptyQueueStopsLookingIdle() throws Exception {
        var pool = poolWith(3, "queue-scorer");
        pool.report(0, 0, 0);
        pool.clock.advance(Duration.ofSeconds(3));
        pool.report(1, 10, 0);
        pool.report(2, 20, 0);

        assertThat(pool.totals(request(1, 1))).containsExactly(0.5, 1, 0);
    }

    @Test
    void loraScoreFollowsTheAdaptersState() throws Exception {
        var pool = poolWith(4, "lora-affinity-scorer");
        Lora[] states = {
            new Lora(1, Set.of("model"), Set.of()),
            new Lora(2, Set.of("other"), Set.of()),
            new Lora(2, Set.of("other"), Set.of("model")),
            new Lora(1, Set.of("other"), Set.of())
        };
        for (int rank = 0; rank < 4; rank++) {
            pool.report(rank, new EngineMetrics(0, 0, 0, 16, 1000, states[rank]));
        }

        assertThat(pool.totals(request(1, 1))).containsExactly(1, 0.8, 0.6, 0);
    }
}
