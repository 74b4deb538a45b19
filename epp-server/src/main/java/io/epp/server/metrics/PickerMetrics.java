package io.epp.server.metrics;

import io.epp.datastore.Clock;
import io.prometheus.metrics.core.metrics.Histogram;
import io.prometheus.metrics.core.metrics.Info;
import io.prometheus.metrics.model.snapshots.CounterSnapshot;
import io.prometheus.metrics.model.snapshots.CounterSnapshot.CounterDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.DataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Exemplars;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot.GaugeDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.HistogramSnapshot;
import io.prometheus.metrics.model.snapshots.HistogramSnapshot.HistogramDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshot;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;

/** The page of a picker: the series of its process, joined with those of its pools. */
public final class PickerMetrics extends MetricsPage {
    private static final String POOL = "pool";

    /** One page's share of a family, which is read only when the family is written. */
    private record Part(String pool, Supplier<MetricSnapshot> snapshot) {}

    private final StreamMetrics streams;
    private volatile Supplier<Map<String, Metrics>> pools = Map::of;

    public PickerMetrics(Clock clock, String version) {
        streams = new StreamMetrics(new Series(registry, meters, histograms), clock);
        counter(
                "epp_unjoined_responses_total",
                "Responses of the two-filter set-up whose first token or end the gateway did not show",
                "missing",
                StreamMetrics.Unjoined.class,
                streams.unjoined()::of);
        for (String prefix : List.of(Series.GO_PREFIX, "inference_extension_")) {
            Info.builder()
                    .name(prefix + "info")
                    .help("The picker's version")
                    .labelNames("commit", "build_ref")
                    .register(registry)
                    .setLabelValues("", version);
        }
    }

    public StreamMetrics streams() {
        return streams;
    }

    /** Each pool's series get its key as their {@code pool} label, unless that is empty. */
    public void include(Supplier<Map<String, Metrics>> current) {
        pools = current;
    }

    @Override
    public void writePage(OutputStream out) throws IOException {
        Map<String, List<Part>> families = new TreeMap<>();
        gather("", this, families);
        pools.get().forEach((pool, page) -> gather(pool, page, families));
        for (List<Part> parts : families.values()) {
            write(joined(parts), out);
        }
    }

    private static void gather(String pool, MetricsPage page, Map<String, List<Part>> families) {
        for (MetricSnapshot family : page.scrape()) {
            families.computeIfAbsent(family.getMetadata().getPrometheusName(), first -> new ArrayList<>())
                    .add(new Part(pool, () -> family));
        }
        for (Histogram histogram : page.histograms) {
            families.computeIfAbsent(
                            histogram.getMetricFamilyDescriptor().getPrometheusName(), first -> new ArrayList<>())
                    .add(new Part(pool, histogram::collect));
        }
    }

    private static MetricSnapshot joined(List<Part> parts) {
        if (parts.size() == 1 && parts.get(0).pool().isEmpty()) {
            return parts.get(0).snapshot().get();
        }
        List<CounterDataPointSnapshot> counters = new ArrayList<>();
        List<GaugeDataPointSnapshot> gauges = new ArrayList<>();
        List<HistogramDataPointSnapshot> buckets = new ArrayList<>();
        MetricSnapshot first = parts.get(0).snapshot().get();
        for (Part part : parts) {
            for (DataPointSnapshot point : part.snapshot().get().getDataPoints()) {
                Labels labels = part.pool().isEmpty()
                        ? point.getLabels()
                        : point.getLabels().add(POOL, part.pool());
                if (point instanceof CounterDataPointSnapshot counter) {
                    counters.add(new CounterDataPointSnapshot(counter.getValue(), labels, null, 0));
                } else if (point instanceof HistogramDataPointSnapshot histogram) {
                    buckets.add(new HistogramDataPointSnapshot(
                            histogram.getClassicBuckets(), histogram.getSum(), labels, Exemplars.EMPTY, 0));
                } else {
                    gauges.add(new GaugeDataPointSnapshot(((GaugeDataPointSnapshot) point).getValue(), labels, null));
                }
            }
        }
        if (first instanceof CounterSnapshot) {
            return new CounterSnapshot(first.getMetadata(), counters);
        }
        return first instanceof HistogramSnapshot
                ? new HistogramSnapshot(first.getMetadata(), buckets)
                : new GaugeSnapshot(first.getMetadata(), gauges);
    }
}
