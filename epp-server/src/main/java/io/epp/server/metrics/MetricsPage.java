package io.epp.server.metrics;

import io.epp.datastore.support.Tally;
import io.epp.scheduling.api.SplitObstacle;
import io.prometheus.metrics.core.metrics.CounterWithCallback;
import io.prometheus.metrics.core.metrics.GaugeWithCallback;
import io.prometheus.metrics.expositionformats.PrometheusTextFormatWriter;
import io.prometheus.metrics.instrumentation.jvm.JvmGarbageCollectorMetrics;
import io.prometheus.metrics.instrumentation.jvm.JvmMemoryMetrics;
import io.prometheus.metrics.instrumentation.jvm.ProcessMetrics;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import io.prometheus.metrics.model.snapshots.MetricSnapshot;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import java.io.IOException;
import java.io.OutputStream;
import java.util.function.DoubleSupplier;
import java.util.function.LongSupplier;
import java.util.function.ToLongFunction;

/** The series of one process, beginning with the JVM's. */
public class MetricsPage {
    final PrometheusRegistry registry = new PrometheusRegistry();
    private final Tally<SplitObstacle> skippedSplits = new Tally<>(SplitObstacle.class);

    public MetricsPage() {
        ProcessMetrics.builder().register(registry);
        JvmMemoryMetrics.builder().register(registry);
        JvmGarbageCollectorMetrics.builder().register(registry);
        counter(
                "epp_split_skipped_total",
                "Requests that ran on decode alone, because one hand-over could not carry them",
                "reason",
                SplitObstacle.class,
                skippedSplits::of);
    }

    /** The picker and the sidecar both count these. */
    public Tally<SplitObstacle> skippedSplits() {
        return skippedSplits;
    }

    /** A gauge that is read when scraped, on any thread. */
    public void gauge(String name, String help, DoubleSupplier value) {
        GaugeWithCallback.builder()
                .name(name)
                .help(help)
                .callback(gauge -> gauge.call(value.getAsDouble()))
                .register(registry);
    }

    /** The same, with a series for each constant. */
    public <E extends Enum<E>> void gauge(
            String name, String help, String label, Class<E> kind, ToLongFunction<E> value) {
        GaugeWithCallback.builder()
                .name(name)
                .help(help)
                .labelNames(label)
                .callback(gauge -> {
                    for (E constant : kind.getEnumConstants()) {
                        gauge.call((double) value.applyAsLong(constant), PoolMetrics.lowerCase(constant));
                    }
                })
                .register(registry);
    }

    /** A counter that is read when scraped, on any thread. */
    public void counter(String name, String help, LongSupplier count) {
        CounterWithCallback.builder()
                .name(name)
                .help(help)
                .callback(counter -> counter.call((double) count.getAsLong()))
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

    /** Writes Prometheus's text format a family at a time: at the label limit, the page is tens of megabytes. */
    public void writePage(OutputStream out) throws IOException {
        var writer = PrometheusTextFormatWriter.create();
        for (MetricSnapshot family : registry.scrape()) {
            writer.write(out, MetricSnapshots.of(family));
            for (MetricSnapshot old : LegacySeries.of(family)) {
                writer.write(out, MetricSnapshots.of(old));
            }
        }
    }
}
