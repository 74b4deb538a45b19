package io.epp.datastore;

import static io.epp.testing.Pools.spec;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.CapturedLog;
import io.epp.testing.Pools;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;

class DatastoreTest {
    private final Datastore datastore = Pools.of(2);
    private final Endpoint first = datastore.snapshot().endpoints().get(0);

    @Test
    void relabelledEndpointKeepsItsCountsAndLogsNothing() {
        datastore.requestStarted(first);
        var relabelled = new EndpointSpec("default", "rank-0", first.address(), Map.of("role", "decode"));

        try (var log = new CapturedLog()) {
            datastore.replace(List.of(relabelled, spec(1)), "test");
            assertThat(log.lines()).isEmpty();
        }

        Endpoint now = datastore.snapshot().endpoints().get(0);
        assertThat(now.inFlight()).isOne();
        assertThat(now.spec().labels()).containsEntry("role", "decode");
    }

    @Test
    void movedEndpointStartsAfresh() {
        datastore.requestStarted(first);

        datastore.replace(List.of(new EndpointSpec("default", "rank-0", spec(7).address(), Map.of())), "test");

        assertThat(datastore.snapshot().endpoints().get(0).inFlight()).isZero();
    }

    @Test
    void signalIsAbsentThenFreshThenStale() {
        assertThat(first.state(Signal.WAITING, 0)).isEqualTo(SignalState.ABSENT);

        datastore.report(first, new EngineMetrics(3, 1, Double.NaN, 16, 1600, null), 0, 100);

        assertThat(first.state(Signal.WAITING, 100)).isEqualTo(SignalState.FRESH);
        assertThat(first.state(Signal.KV_USAGE, 100)).isEqualTo(SignalState.ABSENT);
        assertThat(first.state(Signal.WAITING, 101)).isEqualTo(SignalState.STALE);
        assertThat(first.freshMetrics(101).waiting()).isNaN();
        assertThat(first.lastMetrics().cacheTokens()).isEqualTo(1600);
    }

    @Property(seed = "2", tries = 100)
    void slotsStayDistinctAndFewThroughChurn(@ForAll List<Set<@IntRange(max = 9) Integer>> memberships) {
        for (Set<Integer> members : memberships) {
            datastore.replace(members.stream().map(Pools::spec).toList(), "test");

            PoolSnapshot pool = datastore.snapshot();
            assertThat(pool.endpoints().stream().map(Endpoint::slot))
                    .doesNotHaveDuplicates()
                    .allMatch(slot -> slot < pool.slots());
            assertThat(pool.slots()).isLessThanOrEqualTo(10);
        }
    }

    @Test
    void unsubscribedListenersHearNothingMore() {
        List<Object> heard = new ArrayList<>();
        var listener = new Datastore.Listener() {
            @Override
            public void onAdded(Endpoint endpoint) {
                heard.add(endpoint);
            }

            @Override
            public void onRemoved(Endpoint endpoint) {
                heard.add(endpoint);
            }
        };
        Datastore.PortListener portListener = (added, removed) -> heard.add(added);
        Runnable watcher = () -> heard.add("load");
        datastore.subscribe(listener);
        datastore.subscribeToPorts(portListener);
        datastore.onLoadChange(watcher);
        heard.clear();

        datastore.unsubscribe(listener);
        datastore.unsubscribeFromPorts(portListener);
        datastore.removeLoadWatcher(watcher);
        datastore.replace(List.of(spec(5)), "test");

        assertThat(heard).isEmpty();
    }
}
