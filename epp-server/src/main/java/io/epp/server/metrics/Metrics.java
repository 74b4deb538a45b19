package io.epp.server.metrics;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.scrape.ScrapeFailure;
import io.epp.datastore.scrape.Scraper;
import io.epp.scheduling.Telemetry;
import io.prometheus.metrics.core.metrics.CounterWithCallback;
import io.prometheus.metrics.core.metrics.Info;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Every series of one picker. */
public final class Metrics extends MetricsPage {
    private final RequestMetrics requests;
    private final StreamMetrics streams;
    private final Telemetry plugins;

    public Metrics(Datastore datastore, Clock clock, String poolName, int maxLabelValues, String version) {
        var series = new Series(registry);
        var attempts = new Attempts();
        datastore.subscribe(attempts);
        registry.register(attempts);
        registry.register(new PoolMetrics(datastore, clock, poolName));
        requests = new RequestMetrics(
                series,
                clock,
                new ClientLabels(maxLabelValues),
                attempts,
                new FlowMetrics(series, clock, poolName),
                skippedSplits());
        gauge(
                "epp_failing_endpoints",
                "Endpoints that get only probes",
                () -> (double) datastore.snapshot().endpoints().stream()
                        .filter(endpoint -> endpoint.health().isFailing())
                        .count());
        streams = new StreamMetrics(series, clock);
        plugins = new PluginMetrics(series, clock);
        for (String prefix : List.of(Series.PEER, "inference_extension_")) {
            Info.builder()
                    .name(prefix + "info")
                    .help("The picker's version")
                    .labelNames("commit", "build_ref")
                    .register(registry)
                    .setLabelValues("", version);
        }
    }

    public RequestMetrics requests() {
        return requests;
    }

    public FlowMetrics flow() {
        return requests.flow;
    }

    public StreamMetrics streams() {
        return streams;
    }

    public Telemetry plugins() {
        return plugins;
    }

    public void watch(Supplier<Scraper> scraper) {
        gauge(
                "epp_scrape_interval_seconds",
                "Between scrapes of one port, stretched if the pool exceeds the budget",
                () -> RequestRecord.seconds(scraper.get().effectiveInterval().toNanos()));
        CounterWithCallback.builder()
                .name("epp_scrapes_total")
                .help("Scrapes of engine metrics: ok, or why they failed")
                .labelNames("result")
                .callback(counter -> {
                    counter.call((double) scraper.get().completedScrapes(), "ok");
                    for (ScrapeFailure cause : ScrapeFailure.values()) {
                        counter.call((double) scraper.get().failedScrapes(cause), PoolMetrics.lowerCase(cause));
                    }
                })
                .register(registry);
        for (String prefix : List.of(Series.PEER, "llm_d_inference_scheduler_")) {
            CounterWithCallback.builder()
                    .name(prefix + "datalayer_poll_errors_total")
                    .help("Failed scrapes of engine metrics")
                    .labelNames("source_type")
                    .callback(counter -> counter.call(
                            Stream.of(ScrapeFailure.values())
                                    .mapToDouble(cause -> (double) scraper.get().failedScrapes(cause))
                                    .sum(),
                            "metrics-data-source"))
                    .register(registry);
        }
    }
}
