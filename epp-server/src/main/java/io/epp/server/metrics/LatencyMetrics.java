package io.epp.server.metrics;

import io.epp.scheduling.Prediction;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.LatencyPredictor;
import io.epp.scheduling.api.RequestSummary;
import io.micrometer.core.instrument.DistributionSummary;
import io.prometheus.metrics.core.metrics.Counter;
import io.prometheus.metrics.core.metrics.Histogram;

/** The series about predicted times and latency targets. */
final class LatencyMetrics {
    private static final String PREFIX = Series.GO_PREFIX + "request_";
    private static final String[] LABELS = {"plugin_name", "plugin_type", "model_name", "target_model_name"};

    /** The series of one of the two times. */
    private record Time(String type, DistributionSummary errors, Histogram predicted, Histogram predicting) {
        static Time of(Series series, String type, double[] bounds) {
            return new Time(
                    type,
                    DistributionSummary.builder("epp_prediction_error_ratio")
                            .description("How far a predicted time was from the actual one, as a share of that")
                            .tag("type", type)
                            .serviceLevelObjectives(.05, .1, .2, .3, .5, 1, 2)
                            .register(series.meters()),
                    series.histogram(
                            PREFIX + "predicted_" + type + "_seconds",
                            "The time that was predicted at the pick",
                            bounds,
                            LABELS),
                    series.histogram(
                            PREFIX + type + "_prediction_duration_seconds",
                            "Time to predict",
                            Buckets.steps(.0001, .1),
                            LABELS));
        }
    }

    private final Time ttft;
    private final Time tpot;
    private final Counter violations;

    LatencyMetrics(Series series) {
        ttft = Time.of(series, "ttft", Buckets.latency(120));
        tpot = Time.of(series, "tpot", Buckets.steps(.0005, 2));
        violations = series.counter(
                PREFIX + "slo_violation_total",
                "Answers that missed a latency target",
                RequestMetrics.with(LABELS, "type"));
    }

    /** The first two of the request's labels name its model and its target. */
    void record(Prediction prediction, Latency measured, RequestSummary summary, String[] request) {
        String[] labels = {prediction.plugin().name(), prediction.plugin().type(), request[0], request[1]};
        record(ttft, prediction, prediction.latency().ttft(), measured.ttft(), labels);
        record(tpot, prediction, prediction.latency().tpot(), measured.tpot(), labels);
        Latency targets = Latency.targetsOf(summary.request());
        // A target counts from the arrival, and a prediction from the pick.
        countIfMissed(
                ttft,
                measured.ttft() + RequestRecord.seconds(summary.pickedAt() - summary.arrivedAt()),
                targets.ttft(),
                labels);
        countIfMissed(tpot, measured.tpot(), targets.tpot(), labels);
    }

    /** The series with a row for each model are written only for a predictor that a config asks for, so that the page stays small. */
    private static void record(Time time, Prediction prediction, double predicted, double actual, String[] labels) {
        if (predicted > 0 && actual > 0) {
            time.errors().record(Math.abs(predicted / actual - 1));
        }
        if (predicted > 0 && !prediction.plugin().type().equals(LatencyPredictor.DEFAULT)) {
            time.predicted().labelValues(labels).observe(predicted);
            time.predicting().labelValues(labels).observe(RequestRecord.seconds(prediction.nanos()));
        }
    }

    private void countIfMissed(Time time, double actual, double target, String[] labels) {
        if (target > 0 && actual > 0) {
            violations.labelValues(RequestMetrics.with(labels, time.type())).inc(actual > target ? 1 : 0);
        }
    }
}
