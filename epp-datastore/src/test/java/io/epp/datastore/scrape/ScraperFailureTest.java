package io.epp.datastore.scrape;

import static io.epp.datastore.scrape.FakeEngine.chunked;
import static io.epp.datastore.scrape.FakeEngine.hang;
import static io.epp.datastore.scrape.FakeEngine.page;
import static io.epp.datastore.scrape.FakeEngine.raw;
import static io.epp.datastore.scrape.FakeEngine.redirect;
import static io.epp.datastore.scrape.FakeEngine.status;
import static io.epp.datastore.scrape.FakeEngine.thenClose;
import static io.epp.datastore.scrape.Pages.vllm;
import static io.epp.datastore.scrape.ScrapeFailure.CONNECT;
import static io.epp.datastore.scrape.ScrapeFailure.CUT_OFF;
import static io.epp.datastore.scrape.ScrapeFailure.MALFORMED;
import static io.epp.datastore.scrape.ScrapeFailure.STATUS;
import static io.epp.datastore.scrape.ScrapeFailure.TIMEOUT;
import static io.epp.datastore.scrape.ScrapeFailure.TOO_LARGE;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.argumentSet;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics;
import io.epp.datastore.Signal;
import io.epp.datastore.SignalState;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class ScraperFailureTest {
    private static final String OK = "HTTP/1.1 200 OK\r\n";

    @RegisterExtension
    final ScrapeRig rig = new ScrapeRig();

    static Stream<Arguments> badAnswers() {
        String padding = "#".repeat(ScrapeRig.MAX_PAGE_BYTES);
        return Stream.of(
                argumentSet("error status", status(503), STATUS),
                argumentSet("redirect loop", redirect("/metrics"), STATUS),
                argumentSet("declared too large", raw(OK + "Content-Length: 100001\r\n\r\n"), TOO_LARGE),
                argumentSet("grows too large", chunked(vllm(9) + padding), TOO_LARGE),
                argumentSet("too many ranks", page(Pages.withRanks(PageReader.MAX_RANKS + 1)), TOO_LARGE),
                argumentSet("closed at once", thenClose(hang()), CUT_OFF),
                argumentSet("closed in the headers", thenClose(raw(OK + "Content-Le")), CUT_OFF),
                argumentSet(
                        "closed in the body", thenClose(raw(OK + "Content-Length: 999\r\n\r\n" + vllm(9))), CUT_OFF),
                argumentSet(
                        "closed in a chunk",
                        thenClose(raw(OK + "Transfer-Encoding: chunked\r\n\r\nfff\r\n" + vllm(9))),
                        CUT_OFF),
                argumentSet("not HTTP", raw("hello there, who is it\r\n\r\n"), MALFORMED),
                argumentSet("compressed", raw(OK + "Content-Encoding: gzip\r\nContent-Length: 0\r\n\r\n"), MALFORMED));
    }

    @ParameterizedTest
    @MethodSource("badAnswers")
    void badAnswerPublishesNothingIsWarnedOfOnceAndIsRetried(FakeEngine.Answer answer, ScrapeFailure cause)
            throws Exception {
        FakeEngine engine = rig.engine(answer);
        Endpoint endpoint = rig.join("a", engine);
        Scraper scraper = rig.start();

        rig.awaitFailures(cause, 2);

        assertThat(rig.failureCauses()).containsExactly(cause);
        assertThat(scraper.completedScrapes()).isZero();
        assertThat(endpoint.lastMetrics()).isEqualTo(EngineMetrics.UNKNOWN);
        assertThat(rig.log.warnings())
                .singleElement()
                .asString()
                .contains("test/a", "never been read", "http://" + engine.address() + "/metrics");

        engine.answerWith(page(vllm(3)));
        rig.awaitWaiting(endpoint, 3);
    }

    @Test
    void refusedConnectionIsCountedAndNamed() throws Exception {
        try (Socket notListening = new Socket()) {
            notListening.bind(new InetSocketAddress("127.0.0.1", 0));
            rig.join("a", new Address("127.0.0.1", notListening.getLocalPort()));
            Scraper scraper = rig.start();

            rig.awaitFailures(CONNECT, 2);
            scraper.close();
        }

        assertThat(rig.failureCauses()).containsExactly(CONNECT);
        assertThat(rig.log.warnings()).singleElement().asString().contains("test/a", "vllm:num_requests_waiting");
    }

    @Test
    void redirectToAnotherOriginIsNotFollowed() throws Exception {
        FakeEngine other = rig.engine(page(vllm(1)));
        rig.join("a", rig.engine(redirect("http://" + other.address() + "/metrics")));
        rig.start();

        rig.awaitFailures(STATUS, 2);

        assertThat(other.connectionsAccepted()).isZero();
        assertThat(rig.log.warnings()).singleElement().asString().contains("not on the same origin");
    }

    @Test
    void hangingEndpointHasOneRequestOutstandingAndDelaysNoOther() throws Exception {
        FakeEngine hanging = rig.engine(hang());
        rig.join("hanging", hanging);
        rig.join("healthy", rig.engine(page(vllm(1))));
        rig.start();
        eventually(() -> assertThat(hanging.requests()).isNotEmpty());

        rig.awaitMoreScrapes(10);

        assertThat(hanging.requests()).hasSize(1);
    }

    /** F10. */
    @Test
    void hangMakesSignalsVisiblyStaleUntilTheRetrySucceeds() throws Exception {
        FakeEngine engine = rig.engine(page(vllm(3)));
        Endpoint endpoint = rig.join("a", engine);
        rig.start();
        rig.awaitWaiting(endpoint, 3);
        CountDownLatch hanging = new CountDownLatch(1);
        engine.answerWith((request, socket) -> hanging.countDown());
        hanging.await();

        rig.clock.advance(ScrapeRig.STALE_AFTER.plusNanos(1));

        assertThat(endpoint.state(Signal.WAITING, rig.clock.nanos())).isEqualTo(SignalState.STALE);
        assertThat(rig.fresh(endpoint)).isEqualTo(EngineMetrics.UNKNOWN);
        eventually(() -> assertThat(rig.log.warnings())
                .singleElement()
                .asString()
                .contains("test/a", "stale", engine.address() + "/metrics", "no complete answer", "kv_cache_usage"));

        engine.answerWith(page(vllm(4)));
        rig.clock.advance(PortPoller.TIMEOUT);

        rig.awaitWaiting(endpoint, 4);
        rig.awaitMoreScrapes(1);
        assertThat(rig.failureCauses()).containsExactly(TIMEOUT);
        assertThat(rig.log.warnings()).hasSize(1);
        assertThat(rig.log.lines())
                .filteredOn(line -> line.contains("fresh now"))
                .hasSize(1);
    }

    @Test
    void drippingPageTimesOutAndIsRetried() throws Exception {
        FakeEngine engine = rig.engine((request, socket) -> {
            raw(OK + "Transfer-Encoding: chunked\r\n\r\n").write(request, socket);
            while (true) {
                raw("1\r\n#\r\n").write(request, socket);
                rig.clock.advance(PortPoller.TIMEOUT.dividedBy(10));
                Thread.sleep(5);
            }
        });
        rig.join("a", engine);
        Scraper scraper = rig.start();

        rig.awaitFailures(TIMEOUT, 2);

        assertThat(scraper.completedScrapes()).isZero();
    }
}
