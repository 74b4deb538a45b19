package io.epp.scheduling.plugins;

import static io.epp.scheduling.TestPool.request;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.assertj.core.api.Assertions.within;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.EngineMetrics;
import io.epp.scheduling.Lease;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.TestPool;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.Request;
import io.epp.testing.Pools;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The Go pickers' smaller plugins, against values worked out from their formulas. */
class PublishedPluginsTest {
    private static final Request SHORT = request(1, 100);
    private static final String KEPT = "{type: spy-filter}";

    private TestPool pool;
    private List<Integer> kept = List.of();

    private void start(String plugins) throws Exception {
        Filter spy = (cycle, candidates) -> {
            kept = candidates.stream().map(Endpoint::slot).toList();
            return candidates;
        };
        pool = new TestPool(
                4,
                plugins.contains("\n") ? plugins : "plugins: [" + plugins + ", " + KEPT + ", {type: spy-picker}]",
                PluginType.withoutParameters("spy-filter", () -> spy));
    }

    /** The values of the label k; a dash leaves it out. */
    private void label(String... values) {
        pool.datastore.replace(
                IntStream.range(0, 4)
                        .mapToObj(i -> new EndpointSpec(
                                "default",
                                "rank-" + i,
                                Pools.spec(i).address(),
                                values[i].equals("-") ? Map.of() : Map.of("k", values[i])))
                        .toList(),
                "test");
    }

    private static Request with(String header, String value) {
        return new Request("model", "", SHORT.prompt(), true, true, 0, 0, Map.of(header, value));
    }

    private void assertScores(Request request, double... expected) throws Exception {
        assertThat(pool.totals(request)).containsExactly(expected, within(1e-9));
    }

    private String keptOf(Request request) {
        try {
            pool.serve(request);
            return kept.stream().map(String::valueOf).collect(Collectors.joining());
        } catch (NoEndpointException e) {
            return "none";
        }
    }

    private void hold(int... requestsByRank) throws Exception {
        for (int rank = 0; rank < requestsByRank.length; rank++) {
            for (int i = 0; i < requestsByRank[rank]; i++) {
                pool.startOn(rank, SHORT);
            }
        }
    }

    private void report(double... values) {
        for (int rank = 0; rank < values.length; rank++) {
            pool.report(
                    rank,
                    new EngineMetrics(
                            values[rank],
                            2 * values[rank],
                            values[rank] / 100,
                            16,
                            1e6,
                            null,
                            Map.of("a", values[rank])));
        }
    }

    @Test
    void scorersOnScrapedLoad() throws Exception {
        start("{type: running-requests-size-scorer}");
        report(1, 2, 5);
        assertScores(SHORT, 1, 0.75, 0, 1.75 / 3);

        start("{type: load-aware-scorer, parameters: {threshold: 10}}");
        report(0, 4, 10, 30);
        assertScores(SHORT, 0.5, 0.3, 0, 0);
    }

    @Test
    void f6ActiveRequestsCountHoweverLongTheyWait() throws Exception {
        start("{type: active-request-scorer, parameters: {idleThreshold: 1, maxBusyScore: 0.5, requestTimeout: 2m}}");
        hold(0, 1, 2, 5);
        pool.clock.advance(Duration.ofMinutes(10));

        assertScores(SHORT, 1, 1, 0.5 * 3 / 5, 0);
    }

    @Test
    void tokenLoadCountsUncachedTokensUntilTheFirstChunk() throws Exception {
        start(
                "{type: approx-prefix-cache-producer}, {type: token-load-scorer, parameters: {queueThresholdTokens: 10000}}");
        pool.startOn(1, request(1, 640)).close();
        Lease prefilling = pool.startOn(2, request(2, 3000));
        pool.startOn(3, request(3, 20_000));
        assertScores(request(1, 640, 4, 360), 0.9, 0.964, 0.6, 0);

        prefilling.onFirstChunk();
        assertScores(request(5, 1000), 0.9, 0.9, 0.9, 0);
    }

    @Test
    void estimatedOutputIsCappedAndCountsUntilTheEnd() throws Exception {
        start(
                "{type: token-load-scorer, parameters: {queueThresholdTokens: 10000}}, "
                        + "{type: inflight-load-producer, parameters: {addEstimatedOutputTokens: true, maxEstimatedOutputTokens: 2000}}");
        pool.startOn(0, request(1, 1000)).onFirstChunk();
        pool.startOn(1, request(1, 2000));
        pool.startOn(2, new Request("model", "", TestPool.prompt(1, 1000), true, true, 50, 0, Map.of()));
        pool.startOn(3, request(1, 1000)).close();

        assertScores(SHORT, 1 - 0.275, 1 - 0.425, 1 - 0.13, 1 - 0.025);
    }

    @Test
    void affinityHoldsUntilTheWaitIsTooLongAndNotForATrivialMatch() throws Exception {
        start(
                "{type: prefix-cache-affinity-filter, parameters: {peakPrefillThroughput: 1000, maxTTFTPenaltyMs: 2000}}");
        pool.startOn(2, request(1, 1024)).close();
        pool.startOn(2, request(7, 128)).close();
        pool.startOn(2, request(2, 2000));
        assertThat(keptOf(request(1, 1024, 3, 256))).isEqualTo("2");
        assertThat(keptOf(request(7, 128))).isEqualTo("0123");
        pool.startOn(2, request(8, 1024)).close();
        assertThat(keptOf(request(8, 1024, 4, 320))).isEqualTo("0123");

        pool.startOn(2, request(5, 1));
        assertThat(keptOf(request(1, 1024, 3, 256))).isEqualTo("0123");
    }

    @Test
    void coldPromptsGoWhereOneWentLongestAgo() throws Exception {
        start("{type: no-hit-lru-scorer}");
        pool.startOn(1, request(1, 64)).close();
        assertScores(request(2, 64), 1, 0, 2 / 3.0, 1 / 3.0);
        assertScores(request(1, 64), 0.5, 0.5, 0.5, 0.5);
        assertScores(request(3, 64), 0, 1 / 3.0, 1, 2 / 3.0);
    }

    @Test
    void sessionTokenNamesTheEndpointThatServed() throws Exception {
        start("{type: session-affinity-scorer, parameters: {headerName: X-Mine}}");
        Lease lease = pool.startOn(1, SHORT);
        lease.servedBy(pool.rank(2)::equals);

        assertThat(lease.responseHeaders(null)).isEqualTo(Map.of("x-mine", "ZGVmYXVsdC9yYW5rLTI="));
        assertScores(with("x-mine", "ZGVmYXVsdC9yYW5rLTI="), 0, 0, 1, 0);
        assertScores(with("x-mine", "not base64!"), 0, 0, 0, 0);
    }

    @Test
    void sessionIdIsRememberedUntilItsTtl() throws Exception {
        start(
                "{type: session-id-producer, parameters: {cookieName: sid}}, {type: session-affinity-filter, parameters: "
                        + "{strategy: session_id, sessionIdConfig: {sources: [{header: x-a}, {attribute: SessionID, producer: session-id-producer}]}}}");
        assertThat(pool.startOn(3, with("cookie", "xsid=0; sid=42")).responseHeaders(null))
                .isEmpty();

        pool.clock.advance(Duration.ofSeconds(299));
        assertThat(keptOf(with("x-a", "42"))).isEqualTo("3");
        assertThat(keptOf(with("x-a", "43"))).isEqualTo("0123");
        pool.clock.advance(Duration.ofSeconds(300));
        assertThat(keptOf(with("x-a", "42"))).isEqualTo("0123");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            by-label, parameters: {label: k, validValues: [a, '0']} | 02
            by-label, parameters: {label: k, validValues: [b], allowsNoLabel: true} | 13
            by-label-selector, parameters: {matchLabels: {k: 0}} | 2
            label-selector-filter | 0123
            label-selector-filter, parameters: {matchExpressions: [{key: k, operator: In, values: [a, b]}]} | 01
            label-selector-filter, parameters: {matchExpressions: [{key: k, operator: NotIn, values: [a]}]} | 123
            label-selector-filter, parameters: {matchExpressions: [{key: k, operator: Exists}]} | 012
            label-selector-filter, parameters: {matchLabels: {k: a}, matchExpressions: [{key: k, operator: DoesNotExist}]} | none
            utilization-filter, parameters: {conditions: [{metric: waiting-queue, maxValue: 5}]} | 013
            utilization-filter, parameters: {conditions: [{metric: running-requests, maxValue: 5}]} | 03
            utilization-filter, parameters: {conditions: [{metric: kv-cache-utilization, maxValue: 0.05}, {metric: active-requests, maxValue: 0}]} | 13
            utilization-filter, parameters: {conditions: [{metric: active-requests, maxValue: -1}], fallbackOnEmpty: true} | 0123
            """)
    void filtersKeep(String plugin, String expected) throws Exception {
        start("{type: " + plugin + "}");
        label("a", "b", "0", "-");
        report(1, 5, 9);
        pool.datastore.requestStarted(pool.rank(0));

        assertThat(keptOf(SHORT)).isEqualTo(expected);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            utilization-detector | {} | 0
            utilization-detector | {headroom: 0.2} | 01
            utilization-detector | {queueDepthThreshold: 1} | 0123
            utilization-detector | {queueDepthThreshold: 99, kvCacheUtilThreshold: 0.06} | 01
            concurrency-detector | {maxConcurrency: 2, headroom: 0.4} | 01
            concurrency-detector | {maxConcurrency: 2, headroom: 0.5} | 012
            concurrency-detector | {concurrencyMode: tokens, maxTokenConcurrency: 100} | 0
            concurrency-detector | {concurrencyMode: hybrid, maxConcurrency: 3, maxTokenConcurrency: 150} | 012
            """)
    void detectorsAlsoFilter(String type, String parameters, String expected) throws Exception {
        start(
                "plugins: [{type: %s, name: d, parameters: %s}, %s]\nschedulingProfiles: [{name: p, plugins: [{pluginRef: d}, {pluginRef: spy-filter}]}]"
                        .formatted(type, parameters, KEPT));
        for (int rank = 1; rank < 4; rank++) {
            pool.startOn(rank, request(rank, 100));
            for (int more = 1; more < rank; more++) {
                pool.datastore.requestStarted(pool.rank(rank));
            }
        }
        pool.startOn(0, SHORT).close();
        report(1, 5, 9);

        assertThat(keptOf(SHORT)).isEqualTo(expected);
    }

    @Test
    void labelScorers() throws Exception {
        start("{type: header-label-affinity-scorer, parameters: {headerName: X-K, labelKey: k}}");
        label("a", "b", "", "-");
        assertScores(with("x-k", "b"), 0, 1, 0, 0);
        assertScores(SHORT, 0, 0, 0, 0);

        start("{type: context-length-aware, parameters: {label: k}}");
        label("0-10000", "1100-2000", "9-1", "-");
        assertScores(SHORT, 0.3 + 0.7 * (0.35 + 0.3 * 0.99), 0.15, 0, 0.5);

        start("{type: context-length-aware, parameters: {label: k, enableFiltering: true}}");
        label("100-100", "101-2000", "long", "-");
        assertScores(SHORT, 1, 0.5);
        assertThat(kept).containsExactly(0, 3);
    }

    @Test
    void attributeScorerScalesACustomMetric() throws Exception {
        start(
                "{type: endpoint-attribute-scorer, parameters: {attributeKey: a, algorithm: {type: linear_higher_is_better}}}");
        report(2, 4, 10);
        assertScores(SHORT, 0, 0.25, 1, 0);

        start("{type: endpoint-attribute-scorer, parameters: {attributeKey: a/core-metrics-extractor, "
                + "algorithm: {type: linear_lower_is_better, normalization: {fixedRange: {min: 0, max: 8}}}}}");
        report(2, 4, 10);
        assertScores(SHORT, 0.75, 0.5, 0, 0);
    }

    @ParameterizedTest
    @CsvSource({
        "LessThan,Pass,03",
        "LessThanOrEqual,Fail,01",
        "GreaterThan,Fail,2",
        "GreaterThanOrEqual,Fail,12",
        "Equal,Fail,1",
        "NotEqual,Fail,02"
    })
    void attributeFilterCompares(String operator, String onMissing, String expected) throws Exception {
        start(
                "{type: endpoint-attribute-filter, parameters: {attribute: a, onMissing: %s, algorithm: {type: threshold, threshold: {operator: %s, value: 4}}}}"
                        .formatted(onMissing, operator));
        report(2, 4, 10);

        assertThat(keptOf(SHORT)).isEqualTo(expected);
    }

    @Test
    void admitterShedsNegativePrioritiesWithItsProbability() throws Exception {
        start("{type: probabilistic-admitter}");
        report(1, 1, 1, 1);
        var sheddable = new Request("model", "", Prompt.EMPTY, true, true, 0, -1, Map.of());

        long refused = IntStream.range(0, 10_000)
                .filter(i -> catchThrowable(() -> pool.serve(sheddable)) instanceof Refusal)
                .count();

        // 300 times 0.2 to the fifth.
        assertThat(refused).isBetween(860L, 1060L);
        assertThat(pool.spread(SHORT, 100)).contains(100);
    }

    @Test
    void headerNamesTheProfile() throws Exception {
        start("""
                plugins: [{type: header-profile-handler}, {type: spy-filter}, {type: by-label, parameters: {label: k, validValues: [b]}}]
                schedulingProfiles:
                  - {name: decode, plugins: [{pluginRef: spy-filter}]}
                  - {name: other, plugins: [{pluginRef: by-label}, {pluginRef: spy-filter}]}
                """);
        label("a", "b", "a", "a");

        assertThat(keptOf(SHORT)).isEqualTo("0123");
        assertThat(keptOf(with("epp-profile", "other"))).isEqualTo("1");
        assertThatThrownBy(() -> pool.serve(with("epp-profile", "x")))
                .hasFieldOrPropertyWithValue("kind", Refusal.Kind.BAD_REQUEST);
    }

    @Test
    void conformancePlugins() throws Exception {
        start("{type: header-based-testing-filter}, {type: destination-endpoint-served-verifier}");
        String header = "test-epp-endpoint-selection";

        assertThat(keptOf(with(header, "127.0.0.1:8002, 127.0.0.9,127.0.0.1:8001")))
                .isEqualTo("21");
        assertThat(keptOf(SHORT)).isEqualTo("none");
        Lease lease = pool.start(with(header, "127.0.0.1"));
        assertThat(kept).hasSize(4);
        assertThat(lease.responseHeaders("127.0.0.1:8000")).containsValue("127.0.0.1:8000");
        assertThat(lease.responseHeaders(null).get("x-conformance-test-served-endpoint"))
                .startsWith("fail: ");
    }
}
