package io.epp.datastore.scrape;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.EngineMetrics;
import io.epp.testing.Captures;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The pages of real vLLM 0.32. */
class CapturedPagesTest {
    @ParameterizedTest
    @CsvSource({
        "asleep,     0, 0, 0,                    32,  8512",
        "busy,       0, 3, 0.01132075471698113,  32,  8512",
        "dp2,        0, 0, 0,                    32,  17024",
        "embedding,  0, 0, 0,                    128, 128",
        "lora-queue, 2, 2, 0.007547169811320753, 32,  8512"
    })
    void pageGivesItsLoadAndCacheSize(String name, int waiting, int running, double usage, int block, int tokens) {
        Page page = Pages.read(Captures.text("metrics-" + name + ".txt"));

        assertThat(page.engineName()).isEqualTo("vllm");
        assertThat(page.combined()).isEqualTo(new EngineMetrics(waiting, running, usage, block, tokens, page.lora()));
    }

    @ParameterizedTest
    @ValueSource(strings = {"kv_cache_size_tokens", "a_label_of_no_meaning"})
    void ranksBehindOnePortEachHaveTheCacheOfALoneEngine(String sizeLabel) {
        Page page = Pages.read(Captures.text("metrics-dp2.txt").replace("kv_cache_size_tokens", sizeLabel));

        assertThat(page.engines()).containsExactlyInAnyOrder(0, 1);
        assertThat(page.ofEngine(0).combined().cacheTokens()).isEqualTo(8512);
        assertThat(page.ofEngine(1).combined().cacheTokens()).isEqualTo(8512);
    }

    @Test
    void newestAdapterListIsRead() {
        assertThat(Pages.read(Captures.text("metrics-lora-queue.txt")).lora())
                .isEqualTo(new EngineMetrics.Lora(1, Set.of("lora1"), Set.of("lora1")));
    }
}
