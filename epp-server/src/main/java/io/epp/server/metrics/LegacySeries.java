package io.epp.server.metrics;

import io.prometheus.metrics.model.snapshots.ClassicHistogramBuckets;
import io.prometheus.metrics.model.snapshots.CounterSnapshot;
import io.prometheus.metrics.model.snapshots.CounterSnapshot.CounterDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.DataPointSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot.GaugeDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.HistogramSnapshot;
import io.prometheus.metrics.model.snapshots.HistogramSnapshot.HistogramDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Label;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshot;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** Derives the series of earlier Go pickers from today's, by summing over the labels that they lacked. */
final class LegacySeries {
    private record Alias(String name, Set<String> dropped) {}

    private static final Map<String, String> RENAMED_LABELS =
            Map.of("endpoint_name", "pod_name", "model_server_endpoint", "model_server_pod");
    private static final Map<String, List<Alias>> ALIASES = new HashMap<>();

    static {
        request("request", "request", "fairness_id");
        request("request_running", "running_requests", "fairness_id", "priority", "target_model_name");
        Map.of(
                        "request_error", "request_error",
                        "request_duration_seconds", "request_duration_seconds",
                        "request_size_bytes", "request_sizes",
                        "response_size_bytes", "response_sizes",
                        "request_input_tokens", "input_tokens",
                        "request_output_tokens", "output_tokens",
                        "request_cached_tokens", "prompt_cached_tokens",
                        "request_ntpot_seconds", "normalized_time_per_output_token_seconds",
                        "request_ttft_seconds", "request_ttft_seconds",
                        "request_streaming_tpot_seconds", "request_tpot_seconds")
                .forEach((today, old) -> request(today, old, "fairness_id", "priority", "streaming"));
        for (String same : List.of("average_kv_cache_utilization", "average_queue_size", "average_running_requests")) {
            alias(same, "inference_pool_" + same);
        }
        for (String same : List.of("disagg_decision", "pd_decision")) {
            alias(same, "llm_d_inference_scheduler_" + same, "plugin_name", "plugin_type");
        }
        alias("ready_endpoints", "inference_pool_ready_pods");
        alias("per_endpoint_queue_size", "inference_pool_per_pod_queue_size");
        for (String same : List.of(
                "scheduler_e2e_duration_seconds",
                "scheduler_attempts",
                "plugin_duration_seconds",
                "model_rewrite_decisions",
                "flow_control_queue_size",
                "flow_control_queue_bytes",
                "flow_control_request_queue_duration_seconds",
                "flow_control_request_enqueue_duration_seconds",
                "flow_control_dispatch_cycle_duration_seconds")) {
            alias(same, "inference_extension_" + same);
        }
        for (String same : List.of("prefix_indexer_size", "prefix_indexer_hit_ratio", "prefix_indexer_hit_bytes")) {
            alias(same, "inference_extension_" + same, "plugin_name", "plugin_type");
        }
    }

    private LegacySeries() {}

    static List<MetricSnapshot> of(MetricSnapshot current) {
        return ALIASES.getOrDefault(current.getMetadata().getName(), List.of()).stream()
                .map(alias -> derive(current, alias))
                .toList();
    }

    private static void request(String today, String old, String... dropped) {
        alias(today, "inference_objective_" + old, dropped);
        alias(today, "inference_model_" + old, dropped);
    }

    private static void alias(String today, String old, String... dropped) {
        ALIASES.computeIfAbsent(Series.GO_PREFIX + today, name -> new ArrayList<>())
                .add(new Alias(old, Set.of(dropped)));
    }

    private static MetricSnapshot derive(MetricSnapshot source, Alias alias) {
        String help = source.getMetadata().getHelp();
        if (source instanceof HistogramSnapshot histogram) {
            var derived = HistogramSnapshot.builder().name(alias.name()).help(help);
            group(histogram.getDataPoints(), alias).forEach((labels, points) -> derived.dataPoint(sum(labels, points)));
            return derived.build();
        }
        if (source instanceof CounterSnapshot counter) {
            var derived = CounterSnapshot.builder().name(alias.name()).help(help);
            group(counter.getDataPoints(), alias).forEach((labels, points) -> {
                double total = points.stream()
                        .mapToDouble(CounterDataPointSnapshot::getValue)
                        .sum();
                derived.dataPoint(new CounterDataPointSnapshot(total, labels, null, 0));
            });
            return derived.build();
        }
        var derived = GaugeSnapshot.builder().name(alias.name()).help(help);
        group(((GaugeSnapshot) source).getDataPoints(), alias).forEach((labels, points) -> {
            double total = points.stream()
                    .mapToDouble(GaugeDataPointSnapshot::getValue)
                    .sum();
            derived.dataPoint(new GaugeDataPointSnapshot(total, labels, null));
        });
        return derived.build();
    }

    private static <P extends DataPointSnapshot> Map<Labels, List<P>> group(List<P> points, Alias alias) {
        return points.stream().collect(Collectors.groupingBy(point -> {
            var labels = Labels.builder();
            for (Label label : point.getLabels()) {
                if (!alias.dropped().contains(label.getName())) {
                    labels.label(RENAMED_LABELS.getOrDefault(label.getName(), label.getName()), label.getValue());
                }
            }
            return labels.build();
        }));
    }

    private static HistogramDataPointSnapshot sum(Labels labels, List<HistogramDataPointSnapshot> points) {
        int buckets = points.get(0).getClassicBuckets().size();
        double[] bounds = new double[buckets];
        long[] counts = new long[buckets];
        double sum = 0;
        for (HistogramDataPointSnapshot point : points) {
            sum += point.getSum();
            for (int i = 0; i < buckets; i++) {
                bounds[i] = point.getClassicBuckets().getUpperBound(i);
                counts[i] += point.getClassicBuckets().getCount(i);
            }
        }
        return HistogramDataPointSnapshot.builder()
                .labels(labels)
                .classicHistogramBuckets(ClassicHistogramBuckets.of(bounds, counts))
                .sum(sum)
                .build();
    }
}
