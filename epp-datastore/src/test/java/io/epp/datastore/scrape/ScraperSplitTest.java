package io.epp.datastore.scrape;

import static io.epp.datastore.scrape.FakeEngine.page;
import static io.epp.datastore.scrape.FakeEngine.status;
import static io.epp.datastore.scrape.Pages.engines;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class ScraperSplitTest {
    private static final ScrapeSettings SPLITTING = ScrapeRig.settings(Duration.ofMillis(5), 2000, true);

    @RegisterExtension
    final ScrapeRig rig = new ScrapeRig();

    @Test
    void oneScrapeGivesEachEngineItsLocalIndexItsOwnFiguresAndThePagesAdapters() throws Exception {
        String lora = "vllm:lora_requests_info{max_lora=\"2\",running_lora_adapters=\"x\"} 1\n";
        FakeEngine engine = rig.engine(page(engines(10, 9) + lora));
        rig.join("a", engine);
        rig.start(ScrapeRig.settings(Duration.ofHours(1), 2000, true));

        List<Endpoint> ranks = awaitPool("a-engine-9:0", "a-engine-10:1");

        var adapters = new EngineMetrics.Lora(2, Set.of("x"), Set.of());
        eventually(() -> assertThat(ranks.stream().map(rig::fresh))
                .containsExactly(
                        new EngineMetrics(9, 18, 0.9, 16, 160, adapters),
                        new EngineMetrics(10, 20, 0.1, 16, 176, adapters)));
        assertThat(engine.requests()).hasSize(1);
    }

    @Test
    void endpointsKnowTheirGlobalRanksWhetherOrNotTheyAreSplit() throws Exception {
        rig.join("a", rig.engine(page(engines(4, 5))));
        rig.join("b", rig.engine(page(engines(6))));
        rig.start(SPLITTING);

        eventually(
                () -> assertThat(rig.datastore.snapshot().endpoints().stream().map(Endpoint::globalRanks))
                        .containsExactly(Set.of(4), Set.of(5), Set.of(6)));
    }

    @Test
    void missingSeriesAndFailedScrapesChangeNoEndpoint() throws Exception {
        FakeEngine engine = rig.engine(page(engines(4, 5, 6)));
        rig.join("a", engine);
        rig.start(SPLITTING);
        List<Endpoint> ranks = awaitPool("a-engine-4:0", "a-engine-5:1", "a-engine-6:2");
        rig.awaitWaiting(ranks.get(0), 4);

        engine.answerWith(page(engines(6)));
        eventually(() -> assertThat(rig.fresh(ranks.get(0)).waiting()).isNaN());
        engine.answerWith(status(503));
        rig.awaitFailures(ScrapeFailure.STATUS, 2);
        engine.answerWith(page(engines(4, 5, 6, 7)));

        assertThat(awaitPool("a-engine-4:0", "a-engine-5:1", "a-engine-6:2", "a-engine-7:3"))
                .containsAll(ranks);
    }

    @Test
    void portThatIsDownToOneEngineForLongIsWholeAgain() throws Exception {
        FakeEngine engine = rig.engine(page(engines(1, 2)));
        rig.join("a", engine);
        rig.start(SPLITTING);
        awaitPool("a-engine-1:0", "a-engine-2:1");

        engine.answerWith(page(engines(1)));
        eventually(() -> {
            // In steps shorter than the timeout, with a whole scrape after each.
            rig.clock.advance(Duration.ofSeconds(2));
            rig.awaitMoreScrapes(2);
            assertThat(pool()).containsExactly("a:-1");
        });

        rig.awaitWaiting(rig.datastore.snapshot().endpoints().get(0), 1);
    }

    @Test
    void sglangRanksSplitOnceHoweverManyWorkersReportThem() throws Exception {
        rig.join("s", rig.engine(page("""
                sglang:num_queue_reqs{dp_rank="0",tp_rank="0"} 1
                sglang:num_queue_reqs{dp_rank="0",tp_rank="1"} 1
                sglang:num_queue_reqs{dp_rank="1",tp_rank="2"} 2
                sglang:num_queue_reqs{dp_rank="1",tp_rank="3"} 2
                """)));
        rig.start(SPLITTING);

        List<Endpoint> ranks = awaitPool("s-engine-0:0", "s-engine-1:1");

        rig.awaitWaiting(ranks.get(0), 1);
        rig.awaitWaiting(ranks.get(1), 2);
    }

    @Test
    void sglangHeaderIsTheLabelEvenBeforeTheLowerRanksReport() throws Exception {
        rig.join("s", rig.engine(page("sglang:num_queue_reqs{dp_rank=\"2\"} 5\n")));
        rig.start(SPLITTING);

        rig.awaitWaiting(
                awaitPool("s-engine-0:0", "s-engine-1:1", "s-engine-2:2").get(2), 5);
    }

    @Test
    void namedEnginesAndLoneEnginesStayWhole() throws Exception {
        Endpoint named = rig.join("named", rig.engine(page(engines(1, 2, 3).replace("\"3\"", "\"x\""))));
        Endpoint lone = rig.join("lone", rig.engine(page(engines(5))));
        rig.start(SPLITTING);
        rig.awaitWaiting(named, 6);
        rig.awaitWaiting(lone, 5);

        // Once this one is split, any of the others would have been.
        rig.join("v", rig.engine(page(engines(0, 1))));

        awaitPool("named:-1", "lone:-1", "v-engine-0:0", "v-engine-1:1");
    }

    private List<Endpoint> awaitPool(String... namesAndRanks) throws Exception {
        eventually(() -> assertThat(pool()).containsExactly(namesAndRanks));
        return rig.datastore.snapshot().endpoints();
    }

    private List<String> pool() {
        return rig.datastore.snapshot().endpoints().stream()
                .map(endpoint -> endpoint.spec().name() + ":" + endpoint.spec().engineRank())
                .toList();
    }
}
