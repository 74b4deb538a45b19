package io.epp.server.metrics;

import io.epp.scheduling.api.Stage;
import io.prometheus.metrics.core.metrics.Counter;
import io.prometheus.metrics.core.metrics.Histogram;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** The sidecar's page, with the series that llm-d's sidecar has. */
public final class SidecarMetrics extends MetricsPage {
    private static final String PREFIX = "llm_d_disagg_sidecar_";

    private final Counter requests;
    private final Counter splits;
    private final Counter errors;
    private final Map<String, Histogram> durations = new HashMap<>();

    public SidecarMetrics() {
        var series = new Series(registry, meters, histograms);
        requests = series.counter(PREFIX + "requests_total", "Requests forwarded", "api_type");
        splits = series.counter(PREFIX + "disagg_requests_total", "Requests with more than one stage", "disagg_type");
        errors = series.counter(
                PREFIX + "request_errors_total", "Legs that got no whole answer, or a server's error", "stage");
        for (String stage : List.of(Stage.ENCODE, Stage.PREFILL, Stage.DECODE)) {
            errors.initLabelValues(stage);
            durations.put(
                    stage,
                    series.histogram(
                            PREFIX + stage + "_duration_seconds",
                            "Time of a leg of that stage",
                            Buckets.latency(3600)));
        }
    }

    /** The stages are those before decode. */
    public void onRequest(Enum<?> api, List<String> stages) {
        requests.labelValues(Series.lowerCase(api)).inc();
        if (!stages.isEmpty()) {
            splits.labelValues(String.join("-", stages) + "-" + Stage.DECODE).inc();
        }
    }

    public void onLeg(String stage, long nanos, boolean hasFailed) {
        Objects.requireNonNull(durations.get(stage)).observe(RequestRecord.seconds(nanos));
        errors.labelValues(stage).inc(hasFailed ? 1 : 0);
    }
}
