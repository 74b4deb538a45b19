package io.epp.sim.pod;

import static io.epp.sim.pod.PodClient.RESPONSES;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.sim.engine.EngineModel;
import io.epp.testing.Captures;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Compares the simulator's metrics page with those of real vLLM. */
class CapturedMetricsTest {
    /** The cache of each captured engine. It had blocks of 32 tokens, so twice as many as ours. */
    private static final int KV_TOKENS = 8512;

    private static final String READ_BY_THE_PICKER =
            "vllm:(num_requests_|kv_cache_usage|prefix_cache_|engine_sleep_state).*";
    private static final String CACHE_INFO = "vllm:cache_config_info";
    private static final String ADAPTERS = "vllm:lora_requests_info";

    @ParameterizedTest
    @CsvSource({"1, metrics-busy.txt", "2, metrics-dp2.txt"})
    void pageHasTheRealSeries(int ranks, String capture) throws Exception {
        String real = Captures.text(capture);
        try (var pod =
                SimulatedPod.start(likeCaptured().ranks(ranks).onePort(true).build())) {
            String page = new PodClient(pod.addresses().get(0)).get("/metrics").body();

            assertThat(page.lines()).doesNotHaveDuplicates();
            assertThat(series(page, READ_BY_THE_PICKER)).isEqualTo(series(real, READ_BY_THE_PICKER));
            // One name of older versions stays on the page.
            String others = "(# TYPE )?vllm:(?!cache_config_info|time_per_output_token_seconds).*";
            assertThat(series(real, others)).containsAll(series(page, others));
            for (String label : List.of("engine", "kv_cache_size_tokens", "enable_prefix_caching")) {
                assertThat(cacheLabel(page, label)).isEqualTo(cacheLabel(real, label));
            }
            assertThat(tokensInBlocks(page)).isEqualTo(tokensInBlocks(real)).isEqualTo(ranks * KV_TOKENS);
        }
    }

    @Test
    void adapterListsStayOnThePageAndTheNewestHasTheGreatestValue() throws Exception {
        List<String> real = series(Captures.text("metrics-lora-queue.txt"), ADAPTERS + ".*");
        // At this speed the request outlasts the test.
        try (var pod = SimulatedPod.start(
                likeCaptured().adapters(List.of("lora1")).speed(0.001).build())) {
            var client = new PodClient(pod.addresses().get(0));
            client.get("/metrics");

            try (var unused =
                    client.lines(RESPONSES, "{'model':'lora1','input':'Hi','max_output_tokens':999,'stream':true}")) {
                eventually(() -> assertThat(series(client.get("/metrics").body(), ADAPTERS + ".*"))
                        .isEqualTo(real.subList(0, 2)));
                assertThat(lines(client.get("/metrics").body(), ADAPTERS + ".*"))
                        .map(line -> Double.valueOf(line.substring(line.lastIndexOf(' '))))
                        .isSorted()
                        .doesNotHaveDuplicates();
            }
        }
    }

    private static PodSettings.Builder likeCaptured() {
        return PodSettings.builder()
                .modelNames(List.of("smol"))
                .engineModel(EngineModel.DENSE_8B.withKvTokens(KV_TOKENS));
    }

    private static List<String> lines(String page, String pattern) {
        return page.lines().filter(line -> line.matches(pattern)).toList();
    }

    /** The sorted names and labels of the lines that match. A histogram's bounds depend on the context length. */
    private static List<String> series(String page, String pattern) {
        return lines(page, pattern).stream()
                .map(line -> line.replaceFirst("} .*", "}").replaceFirst(",le=\"[^\"]+\"", ""))
                .sorted()
                .toList();
    }

    private static List<String> cacheLabel(String page, String label) {
        return Pattern.compile("(?<=[{,]" + label + "=\")[^\"]+")
                .matcher(String.join("\n", lines(page, CACHE_INFO + ".*")))
                .results()
                .map(MatchResult::group)
                .toList();
    }

    private static int tokensInBlocks(String page) {
        return Integer.parseInt(cacheLabel(page, "block_size").get(0))
                * Integer.parseInt(cacheLabel(page, "num_gpu_blocks").get(0));
    }
}
