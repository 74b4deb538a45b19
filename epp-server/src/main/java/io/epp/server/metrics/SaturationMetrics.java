package io.epp.server.metrics;

import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.admission.Gauges;
import io.prometheus.metrics.model.registry.MultiCollector;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot.GaugeDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshot;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import java.util.HashMap;
import java.util.Map;

/** The gauges of how full the pool and its queue are, read at each scrape. */
final class SaturationMetrics implements MultiCollector {
    private static final String PREFIX = Series.GO_PREFIX + "flow_control_";

    private final Admission admission;
    private final Labels pool;

    SaturationMetrics(Admission admission, String pool) {
        this.admission = admission;
        this.pool = Labels.of("inference_pool", pool);
    }

    @Override
    public MetricSnapshots collect() {
        Gauges now = admission.gauges();
        Map<String, GaugeSnapshot.Builder> all = new HashMap<>();
        String saturation = "At 1, requests are queued or shed";
        for (Gauges.OfStage stage : now.stages()) {
            Labels ofStage = pool.add("stage", stage.name());
            add(all, PREFIX + "pool_saturation", saturation, ofStage, stage.saturation());
            if (stage.name().equals(Gauges.WHOLE_POOL)) {
                add(all, "inference_extension_flow_control_pool_saturation", saturation, pool, stage.saturation());
            }
            add(
                    all,
                    PREFIX + "stale_endpoints",
                    "Endpoints without a fresh metrics page",
                    ofStage.add("detector", stage.detector()),
                    (double) stage.stale());
            stage.byDetector()
                    .forEach((detector, value) -> add(
                            all,
                            PREFIX + "detector_saturation",
                            "The saturation by each detector",
                            ofStage.add("detector", detector),
                            value));
        }
        if (now.all() != null) {
            addUse(all, "global_capacity", pool, now.all());
        }
        now.byPriority()
                .forEach((priority, use) -> addUse(all, "capacity", pool.add("priority", priority.toString()), use));
        return new MetricSnapshots(all.values().stream()
                .<MetricSnapshot>map(GaugeSnapshot.Builder::build)
                .toList());
    }

    private static void addUse(Map<String, GaugeSnapshot.Builder> all, String name, Labels labels, Gauges.Use use) {
        add(
                all,
                PREFIX + name + "_utilization_requests",
                "The share of the queue's places that is used",
                labels,
                use.requests());
        add(
                all,
                PREFIX + name + "_utilization_bytes",
                "The share of the queue's bytes that is used",
                labels,
                use.bytes());
    }

    private static void add(
            Map<String, GaugeSnapshot.Builder> all, String name, String help, Labels labels, double value) {
        if (!Double.isNaN(value)) {
            all.computeIfAbsent(
                            name, first -> GaugeSnapshot.builder().name(name).help(help))
                    .dataPoint(new GaugeDataPointSnapshot(value, labels, null));
        }
    }
}
