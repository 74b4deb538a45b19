package io.epp.datastore.scrape;

import static io.epp.datastore.scrape.FakeEngine.hang;
import static io.epp.datastore.scrape.FakeEngine.page;
import static io.epp.datastore.scrape.Pages.vllm;
import static io.epp.datastore.scrape.ScrapeRig.portsOn;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Endpoint;
import io.epp.datastore.Signal;
import io.epp.datastore.SignalState;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class ScraperBudgetTest {
    private static final Duration INTERVAL = Duration.ofMillis(20);

    @RegisterExtension
    final ScrapeRig rig = new ScrapeRig();

    @Test
    void pageReadBeforeThePoolGrewLastsForTheStretchedThresholdButAStaleOneStaysStale() throws Exception {
        Scraper scraper = rig.start(ScrapeRig.settings(INTERVAL, 100, false));
        Endpoint stale = joinAndFallSilent("stale");
        rig.clock.advance(ScrapeRig.STALE_AFTER.plusNanos(1));
        Endpoint fresh = joinAndFallSilent("fresh");
        FakeEngine others = rig.engine(page(vllm(1)));

        rig.replaceOthers(portsOn(others, "other", 398));
        eventually(() -> assertThat(others.requests()).isNotEmpty());

        assertThat(scraper.effectiveInterval()).hasSeconds(4);
        assertThat(state(stale)).isEqualTo(SignalState.STALE);
        rig.clock.advance(Duration.ofSeconds(12));
        assertThat(state(fresh)).isEqualTo(SignalState.FRESH);
        rig.clock.advance(Duration.ofNanos(1));
        assertThat(state(fresh)).isEqualTo(SignalState.STALE);
    }

    @Test
    void intervalAndThresholdShrinkBackWithThePool() throws Exception {
        Endpoint endpoint = rig.join("a", rig.engine(page(vllm(1))));
        rig.replaceOthers(portsOn(rig.engine(hang()), "other", 399));
        Scraper scraper = rig.start(ScrapeRig.settings(INTERVAL, 100, false));
        rig.awaitWaiting(endpoint, 1);
        long beyondThreshold = rig.clock.nanos() + ScrapeRig.STALE_AFTER.toNanos() + 1;
        assertThat(endpoint.state(Signal.WAITING, beyondThreshold)).isEqualTo(SignalState.FRESH);

        rig.replaceOthers(List.of());

        eventually(() ->
                assertThat(endpoint.state(Signal.WAITING, beyondThreshold)).isEqualTo(SignalState.STALE));
        assertThat(scraper.effectiveInterval()).isEqualTo(INTERVAL);
    }

    @Test
    void neitherAFirstScrapeNorATimeoutWaitsForALongInterval() throws Exception {
        rig.start(ScrapeRig.settings(Duration.ofHours(1), 2000, false));
        rig.awaitWaiting(rig.join("healthy", rig.engine(page(vllm(1)))), 1);
        FakeEngine hanging = rig.engine(hang());
        rig.join("hanging", hanging);
        eventually(() -> assertThat(hanging.requests()).hasSize(1));

        rig.clock.advance(PortPoller.TIMEOUT);

        rig.awaitFailures(ScrapeFailure.TIMEOUT, 1);
        eventually(() -> assertThat(hanging.connectionsOpen()).isZero());
    }

    @Test
    void connectionClosedWhileIdleIsReopenedSilently() throws Exception {
        FakeEngine engine = rig.engine((request, socket) -> {
            page(vllm(1)).write(request, socket);
            // Ends the connection without a header that says so, as vLLM's idle timer does.
            socket.shutdownOutput();
        });
        rig.join("a", engine);
        rig.start(ScrapeRig.settings(INTERVAL, 2000, false));

        rig.awaitMoreScrapes(4);

        assertThat(engine.connectionsAccepted()).isGreaterThanOrEqualTo(4);
        assertThat(rig.failureCauses()).isEmpty();
        assertThat(rig.log.warnings()).isEmpty();
    }

    @Test
    void rollingReplacementOfHundredsOfSplitPortsLeavesNoConnection() throws Exception {
        FakeEngine old = rig.engine(page(Pages.engines(0, 1)));
        FakeEngine next = rig.engine(page(Pages.engines(0, 1, 2)));
        rig.replaceOthers(portsOn(old, "pod", 300));
        rig.start(ScrapeRig.settings(INTERVAL, 2000, true));
        eventually(() -> assertThat(rig.datastore.snapshot().endpoints()).hasSize(600));

        for (int replaced = 30; replaced <= 300; replaced += 30) {
            var specs = new ArrayList<>(portsOn(next, "pod", replaced));
            specs.addAll(portsOn(old, "pod", 300).subList(replaced, 300));
            rig.replaceOthers(specs);
        }

        eventually(() -> assertThat(rig.datastore.snapshot().endpoints()).hasSize(900));
        eventually(() -> assertThat(old.connectionsOpen()).isZero());
        assertThat(next.connectionsAccepted()).isEqualTo(300);

        rig.replaceOthers(List.of());

        eventually(() -> assertThat(next.connectionsOpen()).isZero());
        assertThat(rig.datastore.snapshot().endpoints()).isEmpty();
        assertThat(rig.failureCauses()).isEmpty();
    }

    /** On return its last page has been read, and no other will be. */
    private Endpoint joinAndFallSilent(String name) throws Exception {
        FakeEngine engine = rig.engine(page(vllm(3)));
        Endpoint endpoint = rig.join(name, engine);
        rig.awaitWaiting(endpoint, 3);
        CountDownLatch silent = new CountDownLatch(1);
        engine.answerWith((request, socket) -> silent.countDown());
        silent.await();
        return endpoint;
    }

    private SignalState state(Endpoint endpoint) {
        return endpoint.state(Signal.WAITING, rig.clock.nanos());
    }
}
