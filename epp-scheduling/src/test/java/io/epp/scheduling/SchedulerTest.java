package io.epp.scheduling;

import static io.epp.scheduling.TestPool.request;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.NoEndpointException.Cause;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Scorer;
import io.epp.testing.Pools;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class SchedulerTest {
    private static final String THREE_SCORERS =
            "plugins: [{type: queue-scorer}, {type: kv-cache-utilization-scorer}, {type: prefix-cache-scorer}]";

    @Test
    void f2BurstOnFrozenMetricsIsSpreadEvenlyFromManyThreads() throws Exception {
        var pool = new TestPool(4, THREE_SCORERS);
        IntStream.range(0, 4).forEach(rank -> pool.report(rank, 0, 0));
        List<Callable<Lease>> burst = IntStream.range(0, 100)
                .<Callable<Lease>>mapToObj(id -> () -> pool.start(request(id, 1000)))
                .toList();

        var threads = Executors.newFixedThreadPool(8);
        threads.invokeAll(burst);
        threads.shutdown();

        assertThat(pool.inFlight()).containsExactly(25, 25, 25, 25);
    }

    @Test
    void f5LeasesBelongToTheIncarnationThatTookThem() throws Exception {
        var pool = new TestPool(1, THREE_SCORERS);
        Endpoint before = pool.rank(0);
        List<Lease> leases = new ArrayList<>();
        for (int i = 0; i < 10; i++) {
            leases.add(pool.start(request(i, 10)));
        }

        pool.datastore.replace(List.of(), "test");
        pool.datastore.replace(Pools.specs(1), "test");
        Lease later = pool.start(request(1, 10));
        leases.forEach(Lease::close);
        leases.forEach(Lease::close);

        assertThat(before.inFlight()).isZero();
        assertThat(pool.inFlight()).containsExactly(1);
        later.close();
        assertThat(pool.inFlight()).containsExactly(0);
    }

    @Test
    void countAndCacheCreditMoveToTheFallbackThatServed() throws Exception {
        var pool = new TestPool(2, "plugins: [{type: prefix-cache-scorer}, {type: spy-picker}]");
        Lease lease = pool.start(request(1, 640));

        lease.servedBy(pool.rank(1)::equals);

        assertThat(pool.inFlight()).containsExactly(0, 1);
        assertThat(pool.totals(request(1, 640))[1]).isEqualTo(1);
        lease.close();
        lease.servedBy(pool.rank(0)::equals);
        assertThat(pool.inFlight()).containsExactly(0, 0);
    }

    @Test
    void totalsAreClampedScoresTimesWeightsAndWeightZeroAddsNothing() throws Exception {
        Scorer wild = (cycle, candidates, scores) -> {
            scores[0] = 7;
            scores[1] = -7;
        };
        var pool = new TestPool(2, """
                plugins: [{type: wild}, {type: queue-scorer}, {type: kv-cache-utilization-scorer}, {type: spy-picker}]
                schedulingProfiles:
                  - name: only
                    plugins:
                      - {pluginRef: wild, weight: 2.5}
                      - {pluginRef: queue-scorer, weight: 0}
                      - {pluginRef: kv-cache-utilization-scorer}
                """, PluginType.withoutParameters("wild", () -> wild));
        pool.report(0, 9, 0.5);
        pool.report(1, 0, 0.25);

        assertThat(pool.totals(request(1, 10))).containsExactly(3, 0.75);
    }

    @Test
    void filtersRunInOrderBeforeTheScorers() throws Exception {
        Filter dropFirst = (cycle, candidates) -> candidates.subList(1, candidates.size());
        Filter keepTwo = (cycle, candidates) -> candidates.subList(0, 2);
        var pool = new TestPool(
                4,
                "plugins: [{type: queue-scorer}, {type: drop-first}, {type: keep-two}, {type: spy-picker}]",
                PluginType.withoutParameters("drop-first", () -> dropFirst),
                PluginType.withoutParameters("keep-two", () -> keepTwo));
        IntStream.range(0, 4).forEach(rank -> pool.report(rank, rank, 0));

        assertThat(pool.serve(request(1, 10))).isEqualTo(1);
        assertThat(pool.totals(request(1, 10))).containsExactly(1, 0);
    }

    @Test
    void saysWhyNothingCouldBePicked() throws Exception {
        Filter none = (cycle, candidates) -> List.of();
        var pool = new TestPool(1, "plugins: [{type: none}]", PluginType.withoutParameters("none", () -> none));

        assertThatThrownBy(() -> pool.start(request(1, 1))).hasFieldOrPropertyWithValue("why", Cause.FILTERED_OUT);
        assertThatThrownBy(() -> pool.scheduler.schedule(request(1, 1), endpoint -> false))
                .hasFieldOrPropertyWithValue("why", Cause.EMPTY_SUBSET);
        assertThat(pool.inFlight()).containsExactly(0);
        pool.datastore.replace(List.of(), "test");
        assertThatThrownBy(() -> pool.start(request(1, 1))).hasFieldOrPropertyWithValue("why", Cause.EMPTY_POOL);
    }
}
