package io.epp.datastore.scrape;

import static io.epp.datastore.scrape.FakeEngine.chunked;
import static io.epp.datastore.scrape.FakeEngine.hang;
import static io.epp.datastore.scrape.FakeEngine.page;
import static io.epp.datastore.scrape.FakeEngine.raw;
import static io.epp.datastore.scrape.FakeEngine.redirect;
import static io.epp.datastore.scrape.FakeEngine.thenClose;
import static io.epp.datastore.scrape.Pages.vllm;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Endpoint;
import io.epp.datastore.Signal;
import io.epp.datastore.SignalState;
import io.epp.testing.RealParts;
import java.lang.ref.WeakReference;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.Socket;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import javax.net.ServerSocketFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ScraperTest {
    @RegisterExtension
    final ScrapeRig rig = new ScrapeRig();

    @Test
    void followsAnEngineOverOneUncompressedConnection() throws Exception {
        FakeEngine engine = rig.engine(page(vllm(3)));
        Endpoint endpoint = rig.join("a", engine);
        rig.start();
        rig.awaitWaiting(endpoint, 3);

        engine.answerWith(chunked(vllm(4)));

        rig.awaitWaiting(endpoint, 4);
        assertThat(engine.connectionsAccepted()).isOne();
        assertThat(engine.requests().get(0))
                .startsWith("GET /metrics HTTP/1.1\n")
                .contains("host: " + engine.address(), "accept-encoding: identity");
        assertThat(rig.log.warnings()).isEmpty();
    }

    /** F8. */
    @Test
    void oldAndNewUsageNamesAreReadInOnePoolAndNeitherIsUnknown() throws Exception {
        String counts = "vllm:num_requests_waiting 1\nvllm:num_requests_running 2\n";
        Endpoint old = rig.join("old", rig.engine(page(counts + "vllm:gpu_cache_usage_perc 0.25\n")));
        Endpoint renamed = rig.join("new", rig.engine(page(counts + "vllm:kv_cache_usage_perc 0.75\n")));
        Endpoint neither = rig.join("neither", rig.engine(page(counts)));
        rig.start();

        rig.awaitWaiting(old, 1);
        rig.awaitWaiting(renamed, 1);
        rig.awaitWaiting(neither, 1);
        rig.awaitMoreScrapes(12);

        assertThat(rig.fresh(old).kvUsage()).isEqualTo(0.25);
        assertThat(rig.fresh(renamed).kvUsage()).isEqualTo(0.75);
        assertThat(rig.fresh(neither).kvUsage()).isNaN();
        assertThat(neither.state(Signal.KV_USAGE, rig.clock.nanos())).isEqualTo(SignalState.ABSENT);
        assertThat(rig.log.warnings())
                .singleElement()
                .asString()
                .contains("test/neither", "vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc")
                .doesNotContain("lora", "num_requests_waiting");
    }

    /** F9. */
    @Test
    void everyEngineOnAPortCountsInEitherOrder() throws Exception {
        String idle = "vllm:num_requests_waiting{engine=\"0\"} 0\n";
        String busy = "vllm:num_requests_waiting{engine=\"1\"} 50\n";
        Endpoint idleFirst = rig.join("a", rig.engine(page(idle + busy)));
        Endpoint busyFirst = rig.join("b", rig.engine(page(busy + idle)));
        rig.start();

        rig.awaitWaiting(idleFirst, 50);
        rig.awaitWaiting(busyFirst, 50);
    }

    /** F22. */
    @Test
    void scrapesAnIpv6Endpoint() throws Exception {
        RealParts.require(
                NetworkInterface.getByInetAddress(InetAddress.getByName("::1")) != null, "there is no IPv6 loopback");
        FakeEngine engine = rig.engine(ServerSocketFactory.getDefault(), "::1", page(vllm(3)));
        Endpoint endpoint = rig.join("a", engine);
        rig.start();

        rig.awaitWaiting(endpoint, 3);
        assertThat(engine.requests().get(0))
                .contains("host: [::1]:" + engine.address().port());
    }

    @Test
    void configuredPortAndPathReplaceTheEndpointsOwn() throws Exception {
        FakeEngine serving = rig.engine(hang());
        FakeEngine metrics = rig.engine(page(vllm(3)));
        Endpoint endpoint = rig.join("a", serving);
        rig.start(ScrapeRig.settings(
                false, false, "stats?all=1", metrics.address().port()));

        rig.awaitWaiting(endpoint, 3);
        assertThat(metrics.requests().get(0)).startsWith("GET /stats?all=1 ");
        assertThat(serving.connectionsAccepted()).isZero();
    }

    @Test
    void configuredPortIsSetAsideWithOneWarningWhileAPodServesOnSeveralPorts() throws Exception {
        FakeEngine metrics = rig.engine(page(vllm(9)));
        Endpoint first = rig.join("a", rig.engine(page(vllm(1))));
        rig.start(ScrapeRig.settings(false, false, "/metrics", metrics.address().port()));
        rig.awaitWaiting(first, 9);

        Endpoint second = rig.join("b", rig.engine(page(vllm(2))));
        rig.awaitWaiting(first, 1);
        rig.awaitWaiting(second, 2);
        eventually(() -> assertThat(metrics.connectionsOpen()).isZero());

        rig.leave(second);
        rig.awaitWaiting(first, 9);
        assertThat(rig.log.warnings()).singleElement().asString().contains("several ports", "127.0.0.1");
    }

    @Test
    void sameOriginRedirectIsFollowedAndRemembered() throws Exception {
        FakeEngine engine = rig.engine(hang());
        engine.answerWith((request, socket) -> {
            boolean moved = request.startsWith("GET /metrics ");
            (moved ? redirect("http://" + engine.address() + "/metrics/") : page(vllm(3))).write(request, socket);
        });
        Endpoint endpoint = rig.join("a", engine);
        rig.start();

        rig.awaitWaiting(endpoint, 3);
        rig.awaitMoreScrapes(3);
        assertThat(engine.requests())
                .filteredOn(request -> !request.startsWith("GET /metrics/ "))
                .hasSize(1);
        assertThat(rig.failureCauses()).isEmpty();
    }

    @Test
    void rememberedRedirectIsForgottenWhenItFails() throws Exception {
        FakeEngine engine = rig.engine((request, socket) ->
                (request.startsWith("GET /metrics ") ? redirect("/moved") : page(vllm(3))).write(request, socket));
        Endpoint endpoint = rig.join("a", engine);
        rig.start();
        rig.awaitWaiting(endpoint, 3);

        engine.answerWith((request, socket) ->
                (request.startsWith("GET /metrics ") ? page(vllm(4)) : FakeEngine.status(404)).write(request, socket));

        rig.awaitWaiting(endpoint, 4);
    }

    @ParameterizedTest(name = "with a reset: {0}")
    @ValueSource(booleans = {false, true})
    void keepAliveConnectionClosedAsARequestGoesOutIsNoFailure(boolean reset) throws Exception {
        Set<Socket> used = ConcurrentHashMap.newKeySet();
        rig.join("a", rig.engine((request, socket) -> {
            if (used.add(socket)) {
                page(vllm(3)).write(request, socket);
            } else {
                socket.setSoLinger(reset, 0);
                socket.close();
            }
        }));
        rig.start();

        rig.awaitMoreScrapes(4);
        assertThat(rig.failureCauses()).isEmpty();
    }

    @Test
    void serverThatClosesAfterEveryPageIsNoFailure() throws Exception {
        Endpoint sized = rig.join("a", rig.engine(thenClose(page(vllm(3)))));
        Endpoint endedByClose = rig.join("b", rig.engine(thenClose(raw("HTTP/1.0 200 OK\r\n\r\n" + vllm(4)))));
        rig.start();

        rig.awaitWaiting(sized, 3);
        rig.awaitWaiting(endedByClose, 4);
        rig.awaitMoreScrapes(8);
        assertThat(rig.failureCauses()).isEmpty();
    }

    @Test
    void endpointThatLeavesMidScrapeIsDisconnectedAndLeftAlone() throws Exception {
        rig.start();
        FakeEngine leaving = rig.engine(hang());
        Endpoint endpoint = rig.join("leaving", leaving);
        rig.join("staying", rig.engine(page(vllm(1))));
        eventually(() -> assertThat(leaving.requests()).hasSize(1));

        rig.leave(endpoint);

        eventually(() -> assertThat(leaving.connectionsOpen()).isZero());
        rig.awaitMoreScrapes(5);
        assertThat(leaving.connectionsAccepted()).isOne();
        assertThat(rig.failureCauses()).isEmpty();
    }

    @Test
    void closingDisconnectsAndLeavesTheDatastoreUsable() throws Exception {
        FakeEngine engine = rig.engine(page(vllm(1)));
        rig.join("a", engine);
        Scraper scraper = rig.start();
        rig.awaitMoreScrapes(1);

        scraper.close();
        rig.join("b", engine);

        eventually(() -> assertThat(engine.connectionsOpen()).isZero());
        assertThat(engine.connectionsAccepted()).isOne();
        assertThat(rig.failureCauses()).isEmpty();
    }

    @Test
    void datastoreLetsGoOfAClosedScraper() throws Exception {
        var closed = new WeakReference<>(startedAndClosed());

        eventually(() -> {
            System.gc();
            assertThat(closed.get()).isNull();
        });
    }

    private Scraper startedAndClosed() {
        try (var scraper = Scraper.start(rig.datastore, ScrapeRig.settings(false, false, "/metrics", 0), rig.clock)) {
            return scraper;
        }
    }
}
