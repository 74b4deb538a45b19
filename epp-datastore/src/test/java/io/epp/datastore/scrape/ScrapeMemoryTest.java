package io.epp.datastore.scrape;

import static io.epp.datastore.scrape.FakeEngine.page;
import static io.epp.datastore.scrape.FakeEngine.raw;
import static io.epp.datastore.scrape.Pages.vllm;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Endpoint;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class ScrapeMemoryTest {
    @RegisterExtension
    final ScrapeRig rig = new ScrapeRig();

    private static FakeEngine.Answer unfinishedWithRankLabel(int letters) {
        return raw("HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\nvllm:num_requests_waiting{engine=\""
                + "x".repeat(letters) + "\"} 1\n");
    }

    private static FakeEngine.Answer withAdapter(String name) {
        return page(vllm(1) + "vllm:lora_requests_info{max_lora=\"2\",running_lora_adapters=\"" + name + "\"} 1\n");
    }

    @Test
    void largeUnfinishedPageFailsAndLeavesRoomForOthers() throws Exception {
        rig.pageBytes = 64 << 10;
        Endpoint large = rig.join("large", rig.engine(unfinishedWithRankLabel(40_000)));
        Endpoint stalled = rig.join("stalled", rig.engine(unfinishedWithRankLabel(1000)));
        Endpoint healthy = rig.join("healthy", rig.engine(FakeEngine.chunked(vllm(3))));
        Scraper scraper = rig.start();

        rig.awaitWaiting(healthy, 3);
        eventually(() ->
                assertThat(String.valueOf(large.scrapeNote())).contains("65536 bytes that unfinished pages share"));
        eventually(() -> assertThat(scraper.memory().usedBytes()).isGreaterThan(1000));

        rig.leave(stalled);
        eventually(() -> assertThat(scraper.memory().usedBytes()).isZero());
    }

    @Test
    void adaptersPastAPortsPartAreUnknownButItsLoadIsRead() throws Exception {
        rig.adapterBytes = 2000;
        Endpoint many = rig.join("many", rig.engine(withAdapter("x".repeat(1000))));
        Endpoint few = rig.join("few", rig.engine(withAdapter("sql")));
        Scraper scraper = rig.start();

        rig.awaitWaiting(many, 1);
        rig.awaitWaiting(few, 1);

        assertThat(rig.fresh(many).lora()).isNull();
        assertThat(rig.fresh(few).lora().running()).containsExactly("sql");
        assertThat(scraper.memory().droppedAdapterLists()).isPositive();
        assertThat(rig.log.warnings()).anyMatch(warning -> warning.contains("a port has room for 1000"));
    }
}
