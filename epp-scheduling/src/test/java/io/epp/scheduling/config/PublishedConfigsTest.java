package io.epp.scheduling.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.datastore.EndpointSpec;
import io.epp.scheduling.Lease;
import io.epp.scheduling.TestPool;
import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.admission.Ticket;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.config.legacy.Environment;
import io.epp.scheduling.config.legacy.LegacyEnvConfig;
import io.epp.testing.Pools;
import io.epp.testing.RealParts;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The configs of the Go pickers: in files, and as the environment variables of 2025. */
class PublishedConfigsTest {
    private static final String MULTI_CLUSTER = "router-v0.10.0-plugins.yaml";
    private static final Pattern ROW = Pattern.compile("(?m)^\\| (\\S+\\.yaml) \\|.*\\| ([ABC])[^|]*\\|$");

    private static Map<String, String> textsOfTiers(String tiers) throws IOException {
        Map<String, String> texts = new TreeMap<>();
        for (var row : ROW.matcher(Files.readString(RealParts.fixture("configs/SOURCES.md")))
                .results()
                .toList()) {
            if (tiers.contains(row.group(2))) {
                texts.put(row.group(1), Files.readString(RealParts.fixture("configs/" + row.group(1))));
            }
        }
        return texts;
    }

    /** Rank 0 prefills and rank 1 decodes, by every label that a published config selects on. */
    private static TestPool poolWithRoles(String config) throws Exception {
        var pool = new TestPool(2, config);
        pool.datastore.replace(
                IntStream.range(0, 2)
                        .mapToObj(rank -> {
                            String role = rank == 0 ? "prefill" : "decode";
                            return new EndpointSpec(
                                    "default",
                                    role,
                                    Pools.spec(rank).address(),
                                    Map.of(
                                            "llm-d.ai/role",
                                            role,
                                            "kaito.sh/inference-role",
                                            role,
                                            "role",
                                            role,
                                            "leaderworkerset.sigs.k8s.io/worker-index",
                                            "0"));
                        })
                        .toList(),
                "test");
        return pool;
    }

    @Test
    void everyOtherConfigSchedulesARequestAndPrintsAsOneThatLoadsTheSame() throws Exception {
        var request = new Request(
                "m",
                "",
                TestPool.prompt(1, 4000),
                true,
                true,
                0,
                0,
                Map.of("test-epp-endpoint-selection", "127.0.0.1"));
        var loader = new ConfigLoader(1 << 20);

        Map<String, String> texts = textsOfTiers("ABC");
        texts.remove(MULTI_CLUSTER);
        try (Stream<Path> files = Files.list(RealParts.fixture("configs-1.0"))) {
            for (Path file :
                    files.filter(path -> path.toString().endsWith(".yaml")).toList()) {
                texts.put("1.0/" + file.getFileName(), Files.readString(file));
            }
        }

        assertThat(texts).hasSize(103 + 12).allSatisfy((name, text) -> {
            assertThatCode(() -> {
                        TestPool pool = poolWithRoles(text);
                        var ticket = new Ticket(1, null, null, new Ticket.Observer() {});
                        Lease lease = new Admission(pool.scheduler, pool.datastore, pool.clock, delay -> {}, 1)
                                .submit(ticket, request, "")
                                .getNow(null);
                        assertThat(lease.picks()).isNotEmpty();
                        lease.close();
                        assertThat(pool.inFlight()).containsOnly(0);

                        Config config = loader.load(name, text);
                        assertThat(loader.load("printed", config.effectiveFile())
                                        .document())
                                .isEqualTo(config.document());
                    })
                    .as(name)
                    .doesNotThrowAnyException();
        });
    }

    @Test
    void multiClusterIsRefusedByName() throws Exception {
        assertThatThrownBy(() ->
                        new ConfigLoader(1 << 20).load("c", textsOfTiers("C").get(MULTI_CLUSTER)))
                .hasMessageContaining("is not supported; ")
                .hasMessageNotContaining("unknown plugin");
    }

    @Test
    void theManualNamesEveryTypeAndParameterAndNoOtherType() throws Exception {
        String index = Files.readString(RealParts.repository().resolve("docs/reference/plugins.md"));
        var manual = new StringBuilder(index);
        try (Stream<Path> pages = Files.list(RealParts.repository().resolve("docs/tasks"))) {
            for (Path page : pages.toList()) {
                manual.append(Files.readString(page));
            }
        }
        var registry = new ConfigLoader(1).registry();

        registry.forEach((type, parameters) -> {
            assertThat(index).contains("`" + type + "`");
            parameters.stream()
                    .flatMap(record -> Stream.of(record.getRecordComponents()))
                    .forEach(parameter -> assertThat(manual.indexOf("`" + parameter.getName()))
                            .as("%s of %s", parameter.getName(), type)
                            .isNotNegative());
        });
        assertThat(Pattern.compile(
                                "`([a-z-]+-(?:scorer|filter|picker|handler|decider|producer|detector|policy|parser|source|extractor|admitter))`")
                        .matcher(index)
                        .results()
                        .map(found -> found.group(1)))
                .isSubsetOf(registry.keySet());
    }

    @Test
    void switchesChooseScorersWeightsAndTheSplit() throws Exception {
        var environment = new Environment(Map.of(
                "ENABLE_LOAD_AWARE_SCORER",
                "true",
                "LOAD_AWARE_SCORER_WEIGHT",
                "3",
                "LOAD_AWARE_SCORER_QUEUE_THRESHOLD",
                "9",
                "ENABLE_SESSION_AWARE_SCORER",
                "false",
                "PREFILL_ENABLE_PREFIX_AWARE_SCORER",
                "true",
                "PD_ENABLED",
                "true",
                "PD_PROMPT_LEN_THRESHOLD",
                "400",
                "KVCACHE_INDEXER_REDIS_ADDR",
                "x"));

        String text = LegacyEnvConfig.textOf(environment, false).orElseThrow();

        Config config = new ConfigLoader(1 << 20).load("switches", text);
        assertThat(config.warnings()).isEmpty();
        assertThat(config.effective())
                .contains(
                        "threshold: 9",
                        "[{pluginRef: decode-filter}, {pluginRef: load-aware-scorer, weight: 3.0}, {pluginRef: max-score-picker}]",
                        "[{pluginRef: prefill-filter}, {pluginRef: prefix-cache-scorer, weight: 1.0}, {pluginRef: max-score-picker}]");
        assertThat(environment.unused()).containsExactly("KVCACHE_INDEXER_REDIS_ADDR");
        TestPool pool = poolWithRoles(text);
        assertThat(pool.start(TestPool.request(1, 99)).requestHeaders()).isEmpty();
        Lease split = pool.start(TestPool.request(2, 100));
        assertThat(pool.rankOf(split)).isOne();
        assertThat(split.requestHeaders()).containsEntry("x-prefiller-url", "http://127.0.0.1:8000");
    }

    @ParameterizedTest
    @CsvSource({
        "ENABLE_PD_FILTER, {pluginRef: prefill-filter}",
        "ENABLE_KVCACHE_AWARE_SCORER, prefixMatchInfoProducerName: precise-prefix-cache-producer",
        "ENABLE_GIE_LEAST_QUEUE_FILTER, {pluginRef: least-queue-filter}",
        "EXPERIMENTAL_USE_SCHEDULER_V2, pluginRef: kv-cache-utilization-scorer",
        "ENABLE_REQ_HEADER_BASED_SCHEDULER_FOR_TESTING, {pluginRef: header-based-testing-filter}"
    })
    void oneSwitchIsEnough(String variable, String expected) throws Exception {
        String text = LegacyEnvConfig.textOf(new Environment(Map.of(variable, "true")), true)
                .orElseThrow();

        assertThat(new ConfigLoader(1 << 20).load("switches", text).effective()).contains(expected);
        assertThat(LegacyEnvConfig.textOf(new Environment(Map.of(variable, "false")), true))
                .isEmpty();
    }

    @Test
    void variablesTurnOnFlowControlAndSetThresholds() throws Exception {
        var environment = new Environment(Map.of(
                "ENABLE_EXPERIMENTAL_FLOW_CONTROL_LAYER",
                "true",
                "SD_QUEUE_DEPTH_THRESHOLD",
                "50",
                "SD_KV_CACHE_UTIL_THRESHOLD",
                "0.5"));

        Config config = new ConfigLoader(() -> 1, environment, List.of())
                .load("c", TestPool.HEADER + "saturationDetector: {kvCacheUtilThreshold: 0.9}");

        assertThat(config.effective())
                .contains("queueDepthThreshold: 50, kvCacheUtilThreshold: 0.9", "featureGates: [flowControl]");
        assertThatThrownBy(() -> LegacyEnvConfig.textOf(
                        new Environment(Map.of("PD_ENABLED", "true", "PD_PROMPT_LEN_THRESHOLD", "x")), false))
                .hasMessageContaining("$PD_PROMPT_LEN_THRESHOLD must be a number");
    }
}
