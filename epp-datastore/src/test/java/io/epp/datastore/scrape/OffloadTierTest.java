package io.epp.datastore.scrape;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class OffloadTierTest {
    private static final String VLLM = """
            vllm:num_requests_waiting{engine="0"} 0
            vllm:cache_config_info{engine="0",block_size="16",num_gpu_blocks="100",kv_offloading_size="4.0"} 1
            """;

    @ParameterizedTest
    @CsvSource({"true, 1000, 17600", "false, 1000, 16000", "false, 10, 1600"})
    void lazyTierAddsToTheCacheAndAnEagerOneCopiesIt(boolean lazy, int blocks, double tokens) {
        Page page = Pages.read(VLLM
                + "vllm:simple_kv_offload_info{engine=\"0\",lazy_offload=\"%s\",capacity_blocks=\"%d\"} 1"
                        .formatted(lazy, blocks));
        page.assumeOffloadTier(1_000_000);

        assertThat(page.combined().tokensInAllTiers()).isEqualTo(tokens);
        assertThat(page.combined().cacheTokens()).isEqualTo(1600);
    }

    @Test
    void sglangsHostPoolCountsOnceForEachDataParallelRank() {
        Page page = Pages.read("""
                sglang:cache_config_info{dp_rank="0",page_size="64",num_pages="10"} 1
                sglang:cache_config_info{dp_rank="1",page_size="64",num_pages="10"} 1
                sglang:hicache_host_total_tokens{dp_rank="0",tp_rank="0"} 2000
                sglang:hicache_host_total_tokens{dp_rank="0",tp_rank="1"} 2000
                sglang:hicache_host_total_tokens{dp_rank="1",tp_rank="2"} 3000
                """);

        assertThat(page.combined().tokensInAllTiers()).isEqualTo(5000);
        assertThat(page.ofEngine(1).combined().tokensInAllTiers()).isEqualTo(3000);
    }

    @Test
    void sizeInBytesIsUnknownUntilTheOperatorGivesItInTokens() {
        Page page = Pages.read(VLLM);
        assertThat(page.hasOffloadTierOfUnknownSize()).isTrue();
        assertThat(page.combined().tokensInAllTiers()).isEqualTo(1600);

        page.assumeOffloadTier(9000);

        assertThat(page.hasOffloadTierOfUnknownSize()).isFalse();
        assertThat(page.combined().tokensInAllTiers()).isEqualTo(9000);
    }

    @Test
    void engineThatDoesNotOffloadHasNoTier() {
        Page page = Pages.read(VLLM.replace("4.0", "None"));

        assertThat(page.hasOffloadTierOfUnknownSize()).isFalse();
        assertThat(page.combined().offloadTokens()).isNaN();
    }

    @Test
    void givenSizeIsEachRanksEvenIfTheCacheSettingsHaveNoRank() {
        Page page =
                Pages.read(Pages.withRanks(2) + "vllm:cache_config_info{block_size=\"16\",num_gpu_blocks=\"100\"} 1");
        page.assumeOffloadTier(9000);

        assertThat(page.combined().tokensInAllTiers()).isEqualTo(18_000);
    }
}
