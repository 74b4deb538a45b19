package io.epp.datastore.scrape;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.EngineMetrics;
import io.epp.testing.CapturedLog;
import io.epp.testing.ManualClock;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.net.ServerSocketFactory;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** A scraper, its pool and its engines. The clock stands still, so nothing times out or goes stale by itself. */
final class ScrapeRig implements AfterEachCallback {
    static final Duration STALE_AFTER = Duration.ofSeconds(2);
    static final int MAX_PAGE_BYTES = 100_000;

    final ManualClock clock = new ManualClock();
    final CapturedLog log = new CapturedLog();
    final Datastore datastore = new Datastore();
    long pageBytes = 1 << 20;
    long adapterBytes = 2 << 20;

    private final List<EndpointSpec> specs = new ArrayList<>();
    private final List<FakeEngine> engines = new ArrayList<>();
    private Scraper scraper;

    static ScrapeSettings settings(boolean https, boolean verifyCertificate, String path, int port) {
        return new ScrapeSettings(
                Duration.ofMillis(5),
                false,
                STALE_AFTER,
                https,
                verifyCertificate,
                path,
                port,
                MAX_PAGE_BYTES,
                Map.of(),
                2000,
                false,
                Map.of(),
                0);
    }

    static ScrapeSettings settings(Duration interval, int maxScrapesPerSecond, boolean splitEngineRanks) {
        return new ScrapeSettings(
                interval,
                false,
                STALE_AFTER,
                false,
                false,
                "/metrics",
                0,
                MAX_PAGE_BYTES,
                Map.of(),
                maxScrapesPerSecond,
                splitEngineRanks,
                Map.of(),
                0);
    }

    FakeEngine engine(FakeEngine.Answer answer) throws IOException {
        return engine(ServerSocketFactory.getDefault(), "127.0.0.1", answer);
    }

    FakeEngine engine(ServerSocketFactory sockets, String ip, FakeEngine.Answer answer) throws IOException {
        FakeEngine engine = new FakeEngine(sockets, ip, answer);
        engines.add(engine);
        return engine;
    }

    Endpoint join(String name, FakeEngine engine) {
        return join(name, engine.address());
    }

    Endpoint join(String name, Address address) {
        specs.add(new EndpointSpec("test", name, address, Map.of()));
        datastore.replace(specs, "the test added it");
        return datastore.snapshot().endpoints().get(specs.size() - 1);
    }

    /** Makes the pool the ports that joined one by one, and these. */
    void replaceOthers(List<EndpointSpec> others) {
        datastore.replace(Stream.concat(specs.stream(), others.stream()).toList(), "the test replaced it");
    }

    static List<EndpointSpec> portsOn(FakeEngine engine, String prefix, int count) {
        return IntStream.range(0, count)
                .mapToObj(index -> new EndpointSpec("test", prefix + index, engine.address(), Map.of()))
                .toList();
    }

    void leave(Endpoint endpoint) {
        specs.remove(endpoint.spec());
        datastore.replace(specs, "the test removed it");
    }

    Scraper start() {
        return start(settings(false, false, "/metrics", 0));
    }

    Scraper start(ScrapeSettings settings) {
        scraper = Scraper.start(datastore, settings, clock, pageBytes, adapterBytes);
        return scraper;
    }

    EngineMetrics fresh(Endpoint endpoint) {
        return endpoint.freshMetrics(clock.nanos());
    }

    void awaitWaiting(Endpoint endpoint, double waiting) throws Exception {
        eventually(() -> assertThat(fresh(endpoint).waiting()).isEqualTo(waiting));
    }

    void awaitMoreScrapes(int more) throws Exception {
        long target = scraper.completedScrapes() + more;
        eventually(() -> assertThat(scraper.completedScrapes()).isGreaterThanOrEqualTo(target));
    }

    void awaitFailures(ScrapeFailure cause, int count) throws Exception {
        eventually(() -> assertThat(scraper.failedScrapes(cause)).isGreaterThanOrEqualTo(count));
    }

    List<ScrapeFailure> failureCauses() {
        return Stream.of(ScrapeFailure.values())
                .filter(cause -> scraper.failedScrapes(cause) > 0)
                .toList();
    }

    @Override
    public void afterEach(ExtensionContext context) throws IOException {
        if (scraper != null) {
            scraper.close();
        }
        for (FakeEngine engine : engines) {
            engine.close();
        }
        log.close();
    }
}
