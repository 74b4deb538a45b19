package io.epp.scheduling.plugins.load;

import static io.epp.scheduling.TestPool.request;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.datastore.EngineMetrics;
import io.epp.datastore.EngineMetrics.Lora;
import io.epp.scheduling.Lease;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.TestPool;
import java.util.Set;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LoadFiltersTest {
    /** Waiting 2, 4, 5 and 10; KV usage 0.9, 0.3, 0.1 and 0.2; and a rank without metrics. */
    private static TestPool poolWith(String filter) throws Exception {
        var pool = new TestPool(5, """
                plugins:
                  - {name: under-test, %s}
                  - {type: low-queue-filter, name: none, parameters: {threshold: 1}}
                  - {type: low-queue-filter, name: two, parameters: {threshold: 4}}
                  - {type: least-kv-cache-filter}
                  - {type: random-picker, parameters: {maxNumOfEndpoints: 9}}
                schedulingProfiles: [{name: p, plugins: [{pluginRef: under-test}]}]
                """.formatted(filter));
        double[][] loads = {{2, 0.9}, {4, 0.3}, {5, 0.1}, {10, 0.2}};
        for (int rank = 0; rank < 4; rank++) {
            Set<String> running = Set.of(rank == 3 ? "model" : "other");
            pool.report(
                    rank,
                    new EngineMetrics(
                            loads[rank][0], 0, loads[rank][1], 16, 16, new Lora(rank == 0 ? 2 : 1, running, Set.of())));
        }
        return pool;
    }

    private static String kept(TestPool pool) throws Exception {
        try (Lease lease = pool.start(request(1, 1))) {
            return lease.picks().stream()
                    .map(endpoint -> "" + endpoint.slot())
                    .sorted()
                    .collect(Collectors.joining());
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            type: low-queue-filter                                 | 01234
            type: low-queue-filter, parameters: {threshold: 5}     | 012
            type: least-queue-filter                               | 01
            type: least-kv-cache-filter                            | 123
            type: lora-affinity-filter, parameters: {threshold: 1} | 3
            type: lora-affinity-filter, parameters: {threshold: 0} | 04
            """)
    void keepsWhatItsFormulaSaysAndTakesTheUnknownAsAverage(String filter, String ranks) throws Exception {
        assertThat(kept(poolWith(filter))).isEqualTo(ranks);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            current: {pluginRef: two}                                                                       | 01
            current: {pluginRef: two}, nextOnSuccessOrFailure: {pluginRef: least-kv-cache-filter}           | 1
            current: {pluginRef: none}, nextOnSuccessOrFailure: {pluginRef: least-kv-cache-filter}          | 123
            current: {pluginRef: two}, nextOnFailure: {pluginRef: least-kv-cache-filter}                    | 01
            current: {pluginRef: none}, nextOnFailure: {decisionTree: {current: {pluginRef: two}}}, nextOnSuccessOrFailure: {pluginRef: none} | 01
            """)
    void treeGoesOnWithWhatWasKeptOrElseWithWhatItWasGiven(String tree, String ranks) throws Exception {
        assertThat(kept(poolWith("type: decision-tree-filter, parameters: {" + tree + "}")))
                .isEqualTo(ranks);
    }

    @Test
    void treeWithNowhereToGoFailsTheProfile() {
        assertThatThrownBy(() -> kept(poolWith("type: decision-tree-filter, parameters: {current: {pluginRef: none}}")))
                .isInstanceOf(NoEndpointException.class);
    }

    @Test
    void withNoMetricsAtAllEveryEndpointPasses() throws Exception {
        var pool = new TestPool(
                2, "plugins: [{type: low-queue-filter}, {type: least-kv-cache-filter}, {type: lora-affinity-filter}]");

        assertThat(pool.spread(request(1, 1), 40)).doesNotContain(0);
    }

    @Test
    void treeThatIsIncompleteOrNamesItselfIsRefused() {
        assertThatThrownBy(() -> poolWith("type: decision-tree-filter"))
                .hasMessageContaining("current: needs either a pluginRef");
        assertThatThrownBy(() -> poolWith("type: decision-tree-filter, parameters: {current: {pluginRef: under-test}}"))
                .hasMessageContaining("\"under-test\" depends on itself");
    }
}
