package io.epp.server.metrics;

import io.epp.datastore.support.Tally;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.server.memory.RequestMemory;
import io.micrometer.core.instrument.Clock;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import io.prometheus.metrics.core.metrics.Histogram;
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
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.DoubleSupplier;
import java.util.function.LongSupplier;
import java.util.function.ToLongFunction;

/**
 * The series of one process, the JVM's included. epp's own series are Micrometer meters. Those with the Go pickers'
 * names use the Prometheus client directly, because Micrometer would rename some. Both end in one Prometheus registry.
 */
public class MetricsPage {
    final PrometheusRegistry registry = new PrometheusRegistry();
    final MeterRegistry meters = new PrometheusMeterRegistry(PrometheusConfig.DEFAULT, registry, Clock.SYSTEM);

    /** These are most of the page. They are not in the registry, which would copy them all at once for each scrape. */
    final List<Histogram> histograms = new CopyOnWriteArrayList<>();

    /** Micrometer holds a counter's function weakly, and the count would freeze once that was collected. */
    private final List<LongSupplier> counts = new CopyOnWriteArrayList<>();

    private final Tally<SplitObstacle> skippedSplits;

    /** A part of a process's page, which starts empty. */
    MetricsPage(Tally<SplitObstacle> skippedSplits) {
        this.skippedSplits = skippedSplits;
    }

    public MetricsPage() {
        this(new Tally<>(SplitObstacle.class));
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

    /** The requests that were not split, by reason. The picker and the sidecar both count them. */
    public Tally<SplitObstacle> skippedSplits() {
        return skippedSplits;
    }

    /** Adds a gauge. The value is read at each scrape, on any thread. */
    public void gauge(String name, String help, DoubleSupplier value) {
        gauge(name, help, Tags.empty(), value);
    }

    /** Adds a gauge with a series for each constant of an enum. */
    public <E extends Enum<E>> void gauge(
            String name, String help, String label, Class<E> kind, ToLongFunction<E> value) {
        for (E constant : kind.getEnumConstants()) {
            gauge(name, help, Tags.of(label, Series.lowerCase(constant)), () -> (double) value.applyAsLong(constant));
        }
    }

    private void gauge(String name, String help, Tags labels, DoubleSupplier value) {
        Gauge.builder(name, value, DoubleSupplier::getAsDouble)
                .strongReference(true)
                .description(help)
                .tags(labels)
                .register(meters);
    }

    /** Adds the gauges of one part of the memory budget. */
    public void memory(String part, LongSupplier used, LongSupplier limit) {
        Tags labels = Tags.of("part", part);
        gauge("epp_memory_used_bytes", "Memory counted against each part of the budget", labels, () ->
                (double) used.getAsLong());
        gauge("epp_memory_limit_bytes", "The most that each part may take", labels, () -> (double) limit.getAsLong());
    }

    /** Adds the series of the parts that requests fill. */
    public void watch(RequestMemory memory) {
        for (RequestMemory.Part part : RequestMemory.Part.values()) {
            memory(Series.lowerCase(part), () -> memory.used(part), () -> memory.limit(part));
        }
        gauge("epp_held_body_bytes", "Memory taken by request bodies", () ->
                (double) memory.used(RequestMemory.Part.BODIES));
        counter(
                "epp_memory_refusals_total",
                "Requests and connections that memory had no room for",
                "part",
                RequestMemory.Part.class,
                memory.refusals()::of);
    }

    /** Adds a counter that is kept elsewhere. The count is read at each scrape, on any thread. */
    public void counter(String name, String help, LongSupplier count) {
        counter(name, help, Tags.empty(), count);
    }

    /** Adds such a counter with a series for each constant of an enum. */
    public <E extends Enum<E>> void counter(
            String name, String help, String label, Class<E> kind, ToLongFunction<E> count) {
        for (E constant : kind.getEnumConstants()) {
            counter(name, help, Tags.of(label, Series.lowerCase(constant)), () -> count.applyAsLong(constant));
        }
    }

    void counter(String name, String help, Tags labels, LongSupplier count) {
        counts.add(count);
        FunctionCounter.builder(name, count, supplier -> (double) supplier.getAsLong())
                .description(help)
                .tags(labels)
                .register(meters);
    }

    /** Reads every series but the histograms. */
    MetricSnapshots scrape() {
        return registry.scrape();
    }

    /** Writes Prometheus's text format a family at a time: at the label limit, the page is tens of megabytes. */
    public void writePage(OutputStream out) throws IOException {
        for (MetricSnapshot family : scrape()) {
            write(family, out);
        }
        for (Histogram histogram : histograms) {
            write(histogram.collect(), out);
        }
    }

    static void write(MetricSnapshot family, OutputStream out) throws IOException {
        var writer = PrometheusTextFormatWriter.create();
        writer.write(out, MetricSnapshots.of(family));
        for (MetricSnapshot old : LegacySeries.of(family)) {
            writer.write(out, MetricSnapshots.of(old));
        }
    }
}
