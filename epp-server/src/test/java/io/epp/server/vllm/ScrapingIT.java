package io.epp.server.vllm;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.scheduling.config.ConfigLoader;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;

/** What the picker's default scraping costs a real engine's API server. Like {@link HealthIT}, it measures in real time. */
@Order(10)
class ScrapingIT {
    private static final Duration WINDOW = Duration.ofSeconds(15);

    private record Use(double scrapesPerSecond, double cores) {}

    @Test
    void defaultScrapingTakesUnderATwentiethOfACore() throws Exception {
        List<Engine> engines = Setup.BREAKABLE.engines();
        double atRest = coresOf(engines.get(0));
        Use every50 = measure(engines, false, "--refresh-metrics-interval=50ms");
        // Under load the API server also streams tokens, so there the scrapes are counted and priced at this.
        double perScrape = (every50.cores() - atRest) / every50.scrapesPerSecond();

        Use idle = measure(engines, false);
        Use usual = measure(engines, true);
        Use goDefault = measure(engines, true, "--config-text=" + ConfigLoader.shippedText("go-default.yaml"));

        Results.summarize(
                "A scrape takes %.1f ms of CPU. Share of a core: %.1f%% every 50 ms; by default %.1f%% when idle, %.1f%% under load, %.1f%% under load with the Go default policy",
                1000 * perScrape,
                100 * (every50.cores() - atRest),
                100 * perScrape * idle.scrapesPerSecond(),
                100 * perScrape * usual.scrapesPerSecond(),
                100 * perScrape * goDefault.scrapesPerSecond());
        assertThat(List.of(idle, usual, goDefault)).allSatisfy(use -> {
            assertThat(use.scrapesPerSecond()).isGreaterThan(0.8);
            assertThat(use.scrapesPerSecond() * perScrape).isLessThan(0.05);
        });
    }

    private static Use measure(List<Engine> engines, boolean underLoad, String... flags) throws Exception {
        try (var picker = new Picker(
                        PoolFile.of(engines), Picker.Index.APPROXIMATE, Map.of("VLLM_API_KEY", Setup.KEY), flags);
                var load = underLoad
                        ? new SteadyLoad(picker.client(Picker.Way.FRONT).port())
                        : null) {
            Thread.sleep(WINDOW.toMillis() / 3);
            long before = picker.metrics().sum("epp_scrapes_total");
            double cores = coresOf(engines.get(0));
            long scrapes = picker.metrics().sum("epp_scrapes_total") - before;
            return new Use((double) scrapes / engines.size() / WINDOW.toSeconds(), cores);
        }
    }

    private static double coresOf(Engine engine) throws InterruptedException {
        Duration before = engine.cpuTime();
        Thread.sleep(WINDOW.toMillis());
        return (double) engine.cpuTime().minus(before).toMillis() / WINDOW.toMillis();
    }
}
