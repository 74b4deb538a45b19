package io.epp.datastore.scrape;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class SignalLogTest {
    private static final Page FULL_PAGE = Pages.read(Pages.vllm(1));

    @RegisterExtension
    final ScrapeRig rig = new ScrapeRig();

    private final Endpoint endpoint = rig.join("a", new Address("127.0.0.1", 8000));
    private final PageUrl url = PageUrl.of(endpoint.address(), ScrapeSettings.DEFAULTS);
    private SignalLog signals = new SignalLog(endpoint.toString(), Pages.BUILT_IN, rig.clock.nanos());

    @Test
    void failureIsSilentUntilTheLastPageIsStale() {
        succeed(FULL_PAGE);
        failAfter(ScrapeRig.STALE_AFTER);
        assertThat(rig.log.warnings()).isEmpty();

        failAfter(Duration.ofNanos(1));
        failAfter(Duration.ofDays(1));

        assertThat(rig.log.warnings()).singleElement().asString().contains("stale", url.toString(), "status 503");
    }

    @Test
    void flappingEndpointLogsOneOutageAndOneRecoveryPerQuietPeriod() {
        for (int i = 0; i < 50; i++) {
            succeed(FULL_PAGE);
            failAfter(Duration.ofSeconds(3));
        }
        assertThat(rig.log.warnings()).hasSize(1);
        assertThat(rig.log.lines())
                .filteredOn(line -> line.contains("fresh now"))
                .hasSize(1);

        failAfter(SignalLog.QUIET_PERIOD);

        assertThat(rig.log.warnings()).hasSize(2);
    }

    @Test
    void signalThatComesAndGoesIsWarnedOfOnce() {
        for (int i = 0; i < 3; i++) {
            succeed(FULL_PAGE);
            succeed(Pages.read("vllm:num_requests_waiting 1"));
        }

        assertThat(rig.log.warnings())
                .singleElement()
                .asString()
                .contains("absent", "vllm:num_requests_running", "sglang:token_usage");
    }

    @Test
    void warningNamesConfiguredSelectorsButNoMetricThatIsSwitchedOff() {
        Catalog catalog = new Catalog(
                Map.of(EngineMetric.WAITING, List.of(MetricSelector.parse("queue")), EngineMetric.KV_USAGE, List.of()));
        signals = new SignalLog(endpoint.toString(), catalog, rig.clock.nanos());

        succeed(Pages.read(""));

        assertThat(rig.log.warnings())
                .singleElement()
                .asString()
                .contains("[queue, vllm:num_requests_waiting")
                .doesNotContain("usage");
    }

    private void succeed(Page page) {
        signals.onPage(url, page, rig.clock.nanos() + ScrapeRig.STALE_AFTER.toNanos());
    }

    private void failAfter(Duration time) {
        rig.clock.advance(time);
        signals.onFailure(url, "status 503", rig.clock.nanos());
    }
}
