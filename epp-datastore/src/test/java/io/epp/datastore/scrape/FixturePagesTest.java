package io.epp.datastore.scrape;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.epp.datastore.EngineMetrics;
import io.epp.testing.RealParts;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import org.yaml.snakeyaml.Yaml;

/** Whole pages of real engines, against the values recorded beside them. */
class FixturePagesTest {
    private static final Map<String, Quantity> RANK_KEYS = Map.of(
            "waiting", Quantity.WAITING,
            "running", Quantity.RUNNING,
            "kv_usage", Quantity.KV_USAGE,
            "block_size", Quantity.BLOCK_TOKENS,
            "num_blocks", Quantity.BLOCKS,
            "prefix_hits", Quantity.PREFIX_HITS,
            "prefix_queries", Quantity.PREFIX_QUERIES);

    @TestFactory
    Stream<DynamicTest> everyPageReadsToItsExpectedValues() throws IOException {
        Path folder = RealParts.fixture("metrics");
        Map<String, Map<String, Object>> expected = new Yaml().load(Files.readString(folder.resolve("expected.json")));
        try (Stream<Path> files = Files.list(folder)) {
            assertThat(files.map(file -> file.getFileName().toString()).filter(name -> name.endsWith(".prom")))
                    .containsExactlyInAnyOrderElementsOf(expected.keySet());
        }
        return expected.entrySet().stream()
                .map(entry -> DynamicTest.dynamicTest(entry.getKey(), () -> {
                    String text = Files.readString(folder.resolve(entry.getKey()));
                    Page page = Pages.read(text);

                    assertThat(page.namesRead().get(Quantity.KV_USAGE).name())
                            .isEqualTo(entry.getValue().get("kv_usage_metric"));
                    assertValues(page, entry.getValue());
                    assertValues(Pages.read(text.replace("sglang:", "sglang_")), entry.getValue());
                }));
    }

    private static void assertValues(Page page, Map<String, Object> expected) {
        page.ranks().values().forEach(rank -> rank.values().keySet().retainAll(RANK_KEYS.values()));
        assertThat(page.ranks()).isEqualTo(ranks(field(expected, "ranks")));

        Map<String, Number> total = field(expected, "total");
        EngineMetrics combined = page.combined();
        double maxUsage = page.ranks().values().stream()
                .mapToDouble(rank -> rank.get(Quantity.KV_USAGE))
                .max()
                .orElseThrow();
        assertThat(combined.waiting()).isEqualTo(total.get("waiting").doubleValue());
        assertThat(combined.running()).isEqualTo(total.get("running").doubleValue());
        assertThat(combined.kvUsage()).isCloseTo(total.get("kv_usage_mean").doubleValue(), within(1e-9));
        assertThat(maxUsage).isCloseTo(total.get("kv_usage_max").doubleValue(), within(1e-9));

        Map<String, Object> lora = field(expected, "lora");
        assertThat(combined.lora()).isEqualTo(lora == null ? null : lora(lora));
    }

    private static Map<String, Page.Rank> ranks(List<Map<String, Number>> listed) {
        Map<String, Page.Rank> ranks = new HashMap<>();
        for (Map<String, Number> rank : listed) {
            Map<Quantity, Double> values = new EnumMap<>(Quantity.class);
            RANK_KEYS.forEach((key, quantity) -> {
                if (rank.get(key) != null) {
                    values.put(quantity, rank.get(key).doubleValue());
                }
            });
            ranks.put(Objects.toString(rank.get("rank"), ""), new Page.Rank(values, Map.of()));
        }
        return ranks;
    }

    private static EngineMetrics.Lora lora(Map<String, Object> lora) {
        List<String> running = field(lora, "running");
        List<String> waiting = field(lora, "waiting");
        return new EngineMetrics.Lora((Integer) lora.get("max"), Set.copyOf(running), Set.copyOf(waiting));
    }

    @SuppressWarnings("unchecked")
    private static <T> T field(Map<String, Object> object, String key) {
        return (T) object.get(key);
    }
}
