package io.epp.server.metrics;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.scrape.ScrapeFailure;
import io.epp.datastore.scrape.Scraper;
import io.epp.scheduling.Telemetry;
import io.prometheus.metrics.core.metrics.CounterWithCallback;
import io.prometheus.metrics.core.metrics.GaugeWithCallback;
import io.prometheus.metrics.core.metrics.Info;
import io.prometheus.metrics.expositionformats.PrometheusTextFormatWriter;
import io.prometheus.metrics.instrumentation.jvm.JvmGarbageCollectorMetrics;
import io.prometheus.metrics.instrumentation.jvm.JvmMemoryMetrics;
import io.prometheus.metrics.instrumentation.jvm.ProcessMetrics;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import io.prometheus.metrics.model.snapshots.MetricSnapshot;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.function.DoubleSupplier;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;

/** Every series of one server. */
public final class Metrics {
    private final PrometheusRegistry registry = new PrometheusRegistry();
    private final RequestMetrics requests;
    private final StreamMetrics streams;
    private final Telemetry plugins;

    public Metrics(Datastore datastore, Clock clock, String poolName, int maxLabelValues, String version) {
        var series = new Series(registry);
        var attempts = new Attempts();
        datastore.subscribe(attempts);
        registry.register(attempts);
        registry.register(new PoolMetrics(datastore, clock, poolName));
        requests = new RequestMetrics(series, clock, new ClientLabels(maxLabelValues), attempts);
        streams = new StreamMetrics(series, clock);
        plugins = new PluginMetrics(series);
        for (String prefix : List.of(Series.PEER, "inference_extension_")) {
            Info.builder()
                    .name(prefix + "info")
                    .help("The picker's version")
                    .labelNames("commit", "build_ref")
                    .register(registry)
                    .setLabelValues("", version);
        }
        ProcessMetrics.builder().register(registry);
        JvmMemoryMetrics.builder().register(registry);
        JvmGarbageCollectorMetrics.builder().register(registry);
    }

    public RequestMetrics requests() {
        return requests;
    }

    public StreamMetrics streams() {
        return streams;
    }

    public Telemetry plugins() {
        return plugins;
    }

    /** A gauge that is read when scraped, on any thread. */
    public void gauge(String name, String help, DoubleSupplier value) {
        GaugeWithCallback.builder()
                .name(name)
                .help(help)
                .callback(gauge -> gauge.call(value.getAsDouble()))
                .register(registry);
    }

    /** A counter with a series for each constant, which is read when scraped, on any thread. */
    public <E extends Enum<E>> void counter(
            String name, String help, String label, Class<E> kind, ToLongFunction<E> count) {
        CounterWithCallback.builder()
                .name(name)
                .help(help)
                .labelNames(label)
                .callback(counter -> {
                    for (E constant : kind.getEnumConstants()) {
                        counter.call((double) count.applyAsLong(constant), PoolMetrics.lowerCase(constant));
                    }
                })
                .register(registry);
    }

    PrometheusRegistry registry() {
        return registry;
    }

    public void watch(Scraper scraper) {
        gauge(
                "epp_scrape_interval_seconds",
                "Between scrapes of one port, stretched if the pool exceeds the budget",
                () -> RequestRecord.seconds(scraper.effectiveInterval().toNanos()));
        CounterWithCallback.builder()
                .name("epp_scrapes_total")
                .help("Scrapes of engine metrics: ok, or why they failed")
                .labelNames("result")
                .callback(counter -> {
                    counter.call((double) scraper.completedScrapes(), "ok");
                    for (ScrapeFailure cause : ScrapeFailure.values()) {
                        counter.call((double) scraper.failedScrapes(cause), PoolMetrics.lowerCase(cause));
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
                                    .mapToDouble(cause -> (double) scraper.failedScrapes(cause))
                                    .sum(),
                            "metrics-data-source"))
                    .register(registry);
        }
    }

    /** Writes Prometheus's text format a family at a time: at the label limit, the page is tens of megabytes. */
    void writePage(OutputStream out) throws IOException {
        var writer = PrometheusTextFormatWriter.create();
        for (MetricSnapshot family : registry.scrape()) {
            writer.write(out, MetricSnapshots.of(family));
            for (MetricSnapshot old : OldNames.of(family)) {
                writer.write(out, MetricSnapshots.of(old));
            }
        }
    }
}
