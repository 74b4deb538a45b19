package io.epp.datastore.scrape;

import static io.epp.datastore.scrape.Pages.BUILT_IN;
import static io.epp.datastore.scrape.Pages.read;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.EngineMetrics;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;

class PageReaderPropertiesTest {
    @Property(seed = "1", tries = 200)
    void anySplitGivesTheSameResult(@ForAll("lines") List<String> lines, @ForAll Random random) {
        byte[] page = String.join("\n", lines).getBytes(UTF_8);
        int[] someOffsets = random.ints(8, 0, page.length + 1).sorted().toArray();
        int[] everyOffset = IntStream.range(0, page.length).toArray();
        Page whole = read(BUILT_IN, page);

        assertThat(read(BUILT_IN, page, someOffsets)).isEqualTo(whole);
        assertThat(read(BUILT_IN, page, everyOffset)).isEqualTo(whole);
    }

    @Property(seed = "2", tries = 200)
    void orderOfSeriesChangesNothing(@ForAll("lines") List<String> lines, @ForAll Random random) {
        List<String> shuffled = new ArrayList<>(lines);
        Collections.shuffle(shuffled, random);
        Page original = read(String.join("\n", lines));
        Page reordered = read(String.join("\n", shuffled));

        assertThat(reordered).isEqualTo(original);
        assertThat(reordered.combined()).isEqualTo(original.combined());
    }

    @Property(seed = "3", tries = 300)
    void arbitraryBytesNeverThrow(@ForAll byte[] bytes) {
        assertThat(read(BUILT_IN, bytes).combined()).isEqualTo(EngineMetrics.UNKNOWN);
    }

    @Property(seed = "4", tries = 300)
    void damagedPageYieldsOnlyPlausibleValues(@ForAll("lines") List<String> lines, @ForAll Random random) {
        byte[] page = (String.join("\n", lines) + "\n").getBytes(UTF_8);
        for (int i = 0; i < lines.size(); i++) {
            byte damage = random.nextBoolean() ? (byte) random.nextInt() : page[random.nextInt(page.length)];
            page[random.nextInt(page.length)] = damage;
        }

        EngineMetrics metrics = read(BUILT_IN, page).combined();

        assertThat(metrics.kvUsage()).matches(usage -> usage.isNaN() || (usage >= 0 && usage <= 1));
        assertThat(List.of(metrics.waiting(), metrics.running(), metrics.blockTokens(), metrics.cacheTokens()))
                .allMatch(value -> value.isNaN() || (value >= 0 && !value.isInfinite()));
    }

    @Provide
    Arbitrary<List<String>> lines() {
        Arbitrary<String> name = Arbitraries.of(
                "vllm:num_requests_waiting",
                "vllm:num_requests_waiting_by_reason",
                "vllm:kv_cache_usage_perc",
                " vllm:gpu_cache_usage_perc",
                "vllm:cache_config_info",
                "vllm:lora_requests_info",
                "sglang_num_running_reqs",
                "sglang:num_queue_reqs",
                "sglang:num_decode_transfer_queue_reqs",
                "# HELP vllm:num_requests_waiting");
        Arbitrary<String> rank =
                Arbitraries.of("", "engine=\"0\",", "engine=\"1\",", "engine=\"2\",", "dp_rank=\"3\",");
        Arbitrary<String> labels = Arbitraries.of(
                "",
                "pid=\"7\"",
                "priority=\"1\"",
                "model_name=\"é\\\"},\\\\\"",
                "block_size=\"16\",num_gpu_blocks=\"90\"",
                "kv_cache_size_tokens=\"720\"",
                "max_lora=\"2\",running_lora_adapters=\"模型,b\"",
                "max_lora=\"2\",waiting_lora_adapters=\"c\"",
                "unclosed=\"");
        Arbitrary<String> value =
                Arbitraries.of("0", "-0", "0.1", "0.7\r", "3e-1 1700000000", "50", "1e308", "NaN", "-1", "");
        return Combinators.combine(name, rank, labels, value)
                .as((n, r, l, v) -> n + "{" + r + l + "} " + v)
                .list()
                .ofMaxSize(60);
    }
}
