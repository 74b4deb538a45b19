package io.epp.datastore.scrape;

import static io.epp.datastore.scrape.Pages.read;
import static java.lang.Double.NaN;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.EngineMetrics;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PageReaderTest {
    private static final String SPLIT_SGLANG = """
            sglang:num_queue_reqs{dp_rank="0",tp_rank="0"} 1
            sglang:num_prefill_bootstrap_queue_reqs{dp_rank="0",priority="",tp_rank="0"} 2
            sglang:num_prefill_bootstrap_queue_reqs{dp_rank="0",priority="",tp_rank="1"} 2
            sglang:num_prefill_bootstrap_queue_reqs{dp_rank="0",priority="5",tp_rank="0"} 3
            sglang:num_prefill_inflight_queue_reqs{dp_rank="0",tp_rank="0"} 4
            sglang:num_queue_reqs{dp_rank="1",tp_rank="2"} 0
            sglang:num_decode_prealloc_queue_reqs{dp_rank="1",tp_rank="2"} 8
            sglang:num_decode_transfer_queue_reqs{dp_rank="1",tp_rank="2"} 16
            sglang:num_decode_transfer_queue_reqs{dp_rank="2",tp_rank="4"} 32
            """;

    @Test
    void vllmRanksAreKeptApartAndCombined() {
        Page page = read("""
                vllm:num_requests_waiting{engine="4"} 0.0
                vllm:num_requests_waiting{engine="5"} 19.0
                vllm:num_requests_waiting_by_reason{engine="5",reason="capacity"} 19.0
                vllm:num_requests_running{engine="4"} 1.0
                vllm:num_requests_running{engine="5"} 64.0
                vllm:kv_cache_usage_perc{engine="4"} 0.25
                vllm:kv_cache_usage_perc{engine="5"} 0.75
                vllm:cache_config_info{block_size="16",engine="4",num_gpu_blocks="100"} 1.0
                vllm:cache_config_info{block_size="16",engine="5",num_gpu_blocks="200"} 1.0
                """);

        assertThat(page.ranks()).containsOnlyKeys("4", "5");
        assertThat(page.ranks().get("5").get(Quantity.WAITING)).isEqualTo(19);
        assertThat(page.combined()).isEqualTo(new EngineMetrics(19, 65, 0.5, 16, 4800, null));
    }

    @ParameterizedTest
    @ValueSource(strings = {"""
        vllm:cache_config_info{block_size="16",engine="0",num_gpu_blocks="200"} 1
        vllm:cache_config_info{block_size="16",engine="1",num_gpu_blocks="200"} 1
        """, """
        vllm:cache_config_info{block_size="16",engine="0",num_gpu_blocks="200",kv_cache_size_tokens="None"} 1
        """, """
        vllm:cache_config_info{block_size="16",num_gpu_blocks="200"} 1
        """, """
        vllm:cache_config_info{block_size="544",engine="0",num_gpu_blocks="90",kv_cache_size_tokens="1600"} 1
        vllm:cache_config_info{block_size="544",engine="1",num_gpu_blocks="90",kv_cache_size_tokens="1600"} 1
        """})
    void cacheBehindOnePortIsCountedOnce(String cacheInfo) {
        Page page = read(Pages.withRanks(2) + cacheInfo);

        assertThat(page.combined().cacheTokens()).isEqualTo(3200);
        assertThat(page.ofEngine(1).combined().cacheTokens()).isEqualTo(1600);
    }

    @Test
    void sglangPagesAreEachRanksOwn() {
        Page page = read("""
                sglang:cache_config_info{dp_rank="0",num_pages="10",page_size="64"} 1
                sglang:cache_config_info{dp_rank="1",num_pages="10",page_size="64"} 1
                """);

        assertThat(page.combined().cacheTokens()).isEqualTo(1280);
    }

    @ParameterizedTest
    @ValueSource(strings = {"sglang:", "sglang_"})
    void queuesOfSplitSglangServersCountAsWaiting(String prefix) {
        Page page = read(SPLIT_SGLANG.replace("sglang:", prefix));

        assertThat(page.ofEngine(0).combined().waiting()).isEqualTo(7);
        assertThat(page.ofEngine(1).combined().waiting()).isEqualTo(24);
        assertThat(page.ofEngine(2).combined().waiting()).isNaN();
        assertThat(page.combined().waiting()).isEqualTo(31);
    }

    @Test
    void olderNameOfTheBootstrapQueueCountsToo() {
        assertThat(read(SPLIT_SGLANG.replace("bootstrap", "prealloc"))
                        .combined()
                        .waiting())
                .isEqualTo(31);
    }

    @Test
    void nothingIsAddedToAQueueThatTheOperatorNames() {
        var catalog = new Catalog(Map.of(EngineMetric.WAITING, List.of(MetricSelector.parse("queue"))));

        Page page = read(catalog, (SPLIT_SGLANG + "queue{dp_rank=\"0\"} 3").getBytes(UTF_8));

        assertThat(page.combined().waiting()).isEqualTo(3);
    }

    @Test
    void newVllmNameIsPreferredAndNeverMixedWithTheOld() {
        Page page = read("""
                vllm:gpu_cache_usage_perc 0.9
                vllm:kv_cache_usage_perc{engine="0"} 0.25
                vllm:gpu_prefix_cache_hits_total{engine="0"} 9
                vllm:prefix_cache_hits_total{engine="0"} 7
                """);

        assertThat(page.combined().kvUsage()).isEqualTo(0.25);
        assertThat(page.ranks().get("0").get(Quantity.PREFIX_HITS)).isEqualTo(7);
    }

    @Test
    void oldNameServesWhenTheNewHasNoUsableValue() {
        Page page = read("vllm:kv_cache_usage_perc NaN\nvllm:gpu_cache_usage_perc 0.5");

        assertThat(page.combined().kvUsage()).isEqualTo(0.5);
    }

    @Test
    void seriesOfSeveralApiServersAreOneRank() {
        Page page = read("""
                vllm:kv_cache_usage_perc{engine="0",pid="11"} 0.0
                vllm:kv_cache_usage_perc{engine="0",pid="12"} 0.75
                vllm:kv_cache_usage_perc{engine="0",pid="13"} 0.5
                """);

        assertThat(page.combined().kvUsage()).isEqualTo(0.75);
    }

    @ParameterizedTest
    @ValueSource(strings = {"sglang:", "sglang_"})
    void sglangAddsDpRanksButNotWorkersOrPriorities(String prefix) {
        Page page = read("""
                sglang:num_queue_reqs{dp_rank="0",pp_rank="0",priority="",tp_rank="0"} 9
                sglang:num_queue_reqs{dp_rank="0",pp_rank="0",priority="",tp_rank="1"} 9
                sglang:num_queue_reqs{dp_rank="0",pp_rank="1",priority="",tp_rank="0"} 9
                sglang:num_queue_reqs{dp_rank="0",pp_rank="0",priority="5",tp_rank="0"} 10
                sglang:num_queue_reqs{dp_rank="1",pp_rank="0",priority="",tp_rank="2"} 1
                sglang:num_running_reqs{dp_rank="0"} 3
                sglang:token_usage{dp_rank="0"} 0.5
                sglang:page_size{dp_rank="0"} 64
                sglang:num_pages{dp_rank="0"} 10
                """.replace("sglang:", prefix));

        assertThat(page.combined()).isEqualTo(new EngineMetrics(10, 3, 0.5, 64, 640, null));
    }

    @ParameterizedTest
    @ValueSource(strings = {"sglang:", "sglang_"})
    void olderSglangGivesItsSizesAsLabels(String prefix) {
        Page page = read(prefix + "cache_config_info{num_pages=\"10\",page_size=\"64\"} 1");

        assertThat(page.combined()).isEqualTo(new EngineMetrics(NaN, NaN, NaN, 64, 640, null));
    }

    @ParameterizedTest
    @ValueSource(strings = {"""
        trtllm_num_requests_waiting 1
        trtllm_num_requests_running 2
        trtllm_kv_cache_utilization 0.5
        trtllm_kv_cache_tokens_per_block 32
        trtllm_kv_cache_max_blocks 10
        """, """
        nv_trt_llm_request_metrics{model="m",request_type="max"} 512
        nv_trt_llm_request_metrics{model="m",request_type="waiting"} 1
        nv_trt_llm_request_metrics{model="m",request_type="scheduled"} 2
        nv_trt_llm_kv_cache_block_metrics{kv_cache_block_type="used"} 5
        nv_trt_llm_kv_cache_block_metrics{kv_cache_block_type="fraction"} 0.5
        nv_trt_llm_kv_cache_block_metrics{kv_cache_block_type="tokens_per"} 32
        nv_trt_llm_kv_cache_block_metrics{kv_cache_block_type="max"} 10
        """})
    void readsTrtllmServeAndTriton(String text) {
        assertThat(read(text).combined()).isEqualTo(new EngineMetrics(1, 2, 0.5, 32, 320, null));
    }

    @Test
    void newestLoraSeriesWins() {
        Page page = read("""
                vllm:lora_requests_info{max_lora="2",running_lora_adapters="old",waiting_lora_adapters=""} 1.7810004001e+09
                vllm:lora_requests_info{max_lora="2",running_lora_adapters="a, b",waiting_lora_adapters=""} 1.7810004003e+09
                vllm:lora_requests_info{max_lora="2",running_lora_adapters="",waiting_lora_adapters="c"} 1.7810004002e+09
                """);

        assertThat(page.combined().lora()).isEqualTo(new EngineMetrics.Lora(2, Set.of("a", "b"), Set.of()));
    }

    @Test
    void unusableValuesAreAbsentAndNotZero() {
        Page page = read("""
                vllm:num_requests_waiting NaN
                vllm:num_requests_running -1
                vllm:kv_cache_usage_perc 1.01
                vllm:cache_config_info{block_size="0",num_gpu_blocks="None"} 1
                vllm:lora_requests_info{max_lora="None"} 1
                """);

        assertThat(page.combined()).isEqualTo(EngineMetrics.UNKNOWN);
    }

    @Test
    void zeroIsAValue() {
        Page page = read("vllm:num_requests_waiting 0\nvllm:num_requests_running -0.0\nvllm:kv_cache_usage_perc 0");

        assertThat(page.combined()).isEqualTo(new EngineMetrics(0, 0, 0, NaN, NaN, null));
    }

    @Test
    void rankWithoutUsageDoesNotLowerTheMean() {
        Page page = read("""
                vllm:num_requests_waiting{engine="0"} 1
                vllm:kv_cache_usage_perc{engine="0"} NaN
                vllm:kv_cache_usage_perc{engine="1"} 0.8
                """);

        assertThat(page.combined().kvUsage()).isEqualTo(0.8);
    }

    @Test
    void everyRankUpToTheLimitCounts() {
        assertThat(read(Pages.withRanks(PageReader.MAX_RANKS)).combined().waiting())
                .isEqualTo(PageReader.MAX_RANKS);
    }

    @Test
    void configuredNamesComeFirstAndBuiltInNamesStillServe() {
        Catalog catalog = new Catalog(Map.of(
                EngineMetric.WAITING, List.of(MetricSelector.parse("queue{kind=new}")),
                EngineMetric.KV_USAGE, List.of(MetricSelector.parse("vllm:gpu_cache_usage_perc")),
                EngineMetric.CACHE_INFO, List.of(MetricSelector.parse("sizes"))));
        String text = Pages.vllm(1) + """
                queue{kind="new"} 7
                queue{kind="old"} 9
                sizes{block_size="8",num_gpu_blocks="2"} 1
                vllm:cache_config_info{engine="0",kv_cache_size_tokens="99"} 1
                """;

        assertThat(read(catalog, text.getBytes(UTF_8)).combined()).isEqualTo(new EngineMetrics(7, 2, 0.5, 8, 16, null));
    }

    @Test
    void emptyListSwitchesAMetricOff() {
        Catalog catalog = new Catalog(Map.of(
                EngineMetric.RUNNING, List.of(), EngineMetric.LORA, List.of(), EngineMetric.CACHE_INFO, List.of()));
        String text = Pages.vllm(1) + "sglang:page_size 64\nvllm:lora_requests_info{max_lora=\"1\"} 1\n";

        assertThat(read(catalog, text.getBytes(UTF_8)).combined())
                .isEqualTo(new EngineMetrics(1, NaN, 0.5, NaN, NaN, null));
    }
}
