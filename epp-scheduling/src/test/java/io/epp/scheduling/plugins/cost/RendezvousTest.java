package io.epp.scheduling.plugins.cost;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.scheduling.TestPool;
import java.util.HashSet;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class RendezvousTest {
    private static final int RANKS = 8;

    /** A replica whose page shows about twenty requests of others on each rank, and fewest on that one. */
    private static TestPool calmReplica(int emptiest) throws Exception {
        var pool = new TestPool(RANKS, "plugins: [{type: cost-scorer}]");
        IntStream.range(0, RANKS).forEach(rank -> pool.report(rank, rank == emptiest ? 17 : 20, 0.5));
        return pool;
    }

    /** The same, after it has had its part of thirty bursts, three of them at a time. */
    private static TestPool replica(int emptiest) throws Exception {
        TestPool pool = calmReplica(emptiest);
        for (int request = 0; request < 90; request++) {
            pool.serve(TestPool.request(1000 + request / 9 * 3 + request % 3, 4000));
        }
        return pool;
    }

    private static void assertNewPrefixesGoTo(int rank, TestPool pool) throws Exception {
        for (int prefix = 1; prefix <= 40; prefix++) {
            assertThat(pool.serve(TestPool.request(prefix, 4000))).isEqualTo(rank);
        }
    }

    @Test
    void withoutBurstsAHomeYieldsToThreeRequestsInTwenty() throws Exception {
        TestPool pool = calmReplica(5);

        assertNewPrefixesGoTo(5, pool);
    }

    @Test
    void firstBurstStaysTogetherWhereLoadsAreClose() throws Exception {
        TestPool one = calmReplica(0);
        TestPool other = calmReplica(5);
        one.report(0, 19, 0.5);
        other.report(5, 19, 0.5);

        for (int prefix = 1; prefix <= 10; prefix++) {
            assertThat(other.serve(TestPool.request(prefix, 4000)))
                    .isEqualTo(one.serve(TestPool.request(prefix, 4000)));
        }
    }

    @Test
    void discountWeakensWhenTheBurstsEnd() throws Exception {
        TestPool pool = replica(5);
        for (int prefix = 100; prefix < 400; prefix++) {
            pool.serve(TestPool.request(prefix, 400));
        }

        assertNewPrefixesGoTo(5, pool);
    }

    @Test
    void replicasWithDifferentPagesSendANewPrefixToTheSameRankAndSpreadOthers() throws Exception {
        TestPool one = replica(0);
        TestPool other = replica(5);
        Set<Integer> homes = new HashSet<>();

        for (int prefix = 1; prefix <= 40; prefix++) {
            int home = one.serve(TestPool.request(prefix, 4000));
            assertThat(other.serve(TestPool.request(prefix, 4000))).isEqualTo(home);
            homes.add(home);
        }

        assertThat(homes).hasSize(RANKS);
    }

    @Test
    void homeThatIsMuchBusierIsPassedOver() throws Exception {
        int home = replica(0).serve(TestPool.request(1, 4000));
        TestPool pool = replica(0);
        pool.report(home, 40, 0.5);

        assertThat(pool.serve(TestPool.request(1, 4000))).isNotEqualTo(home);
    }

    @Test
    void replicasThatShareTheirPicksGoByLoadAlone() throws Exception {
        TestPool pool = replica(5);
        IntStream.range(0, RANKS).forEach(rank -> pool.datastore.reportPeerRequests(pool.rank(rank), 1));

        assertNewPrefixesGoTo(5, pool);
    }
}
