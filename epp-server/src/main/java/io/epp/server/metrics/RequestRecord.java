package io.epp.server.metrics;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.Named;
import io.epp.scheduling.Prediction;
import io.epp.scheduling.admission.Ticket;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.scheduling.api.Usage;
import io.prometheus.metrics.core.datapoints.DistributionDataPoint;
import io.prometheus.metrics.core.datapoints.GaugeDataPoint;
import io.prometheus.metrics.core.metrics.Histogram;
import org.jspecify.annotations.Nullable;

/** Writes one request into the {@link RequestMetrics} as it goes. For one thread. */
public final class RequestRecord {

    private final RequestMetrics metrics;
    private final String fairnessId;
    private @Nullable RequestLabels labels;
    private @Nullable GaugeDataPoint running;
    private @Nullable Prediction prediction;
    private boolean streaming;
    private boolean hasPrompt;
    private boolean engineFailed;
    private long requestBytes;
    private long responseBytes;
    private long responseWorkNanos;
    private @Nullable DistributionDataPoint interTokenLatency;

    RequestRecord(RequestMetrics metrics, String fairnessId) {
        this.metrics = metrics;
        this.fairnessId = fairnessId;
    }

    /**
     * The request as the client sent it, and what the rules made of it.
     *
     * @param rule the object that chose the target, or empty
     * @param bodyBytes negative if unknown
     */
    public void onParsed(
            Request request, ModelName model, ModelName target, int priority, String rule, long bodyBytes) {
        labels = new RequestLabels(metrics.clientLabels, new ClientLabels.Asked(model, target, fairnessId, priority));
        streaming = request.streaming();
        hasPrompt = request.prompt().tokens() > 0;
        requestBytes = bodyBytes;
        if (!rule.isEmpty()) {
            labels().onceSettled(values ->
                    metrics.rewrites.labelValues(rule, values[0], values[1]).inc());
        }
    }

    public Ticket.Observer inFlowControl(long bodyBytes) {
        return metrics.flow.observerOf(labels(), bodyBytes);
    }

    public void onRouted(Endpoint endpoint, long parseNanos, long scheduleNanos) {
        metrics.scheduling.observe(seconds(scheduleNanos));
        metrics.requestProcessing.observe(seconds(parseNanos + scheduleNanos));
        runAs(labels().current());
        labels().onceSettled(values -> {
            metrics.attempts.succeeded(values[1], endpoint);
            metrics.total.labelValues(values).inc();
            observeIfKnown(metrics.requestSize, requestBytes);
        });
        if (!hasPrompt) {
            metrics.withoutPrompt.increment();
        }
    }

    public void onPlaced(Named<?> handler, Placement placement, @Nullable SplitObstacle skipped) {
        Placement.Split split = placement.split();
        if (skipped != null) {
            metrics.skippedSplits.add(skipped);
        }
        if (split == Placement.Split.NOT_ASKED) {
            return;
        }
        String decision = decisionOf(placement);
        labels().onceSettled(request -> {
            String[] values = {handler.name(), handler.type(), request[1], decision};
            metrics.splits.labelValues(values).inc();
            metrics.oldSplits.labelValues(values).inc();
        });
        if (split == Placement.Split.NO_PREFILL_ENDPOINT) {
            metrics.withoutPrefill.increment();
        }
    }

    private static String decisionOf(Placement placement) {
        String stages = (placement.encoders().isEmpty() ? "" : "encode-")
                + (placement.split() == Placement.Split.PREFILL_DECODE ? "prefill-" : "");
        return stages.isEmpty() ? "decode-only" : stages + "decode";
    }

    /** Null if no plugin predicts. */
    public void onPredicted(@Nullable Prediction latest) {
        prediction = latest;
    }

    public void onUnknownObjective(String name) {
        metrics.onUnknownObjective(name);
    }

    public void onUnschedulable() {
        labels().onceSettled(values -> metrics.attempts.failed(values[1]));
    }

    public void onError(String code) {
        labels().onceSettled(values ->
                metrics.errors.labelValues(RequestMetrics.with(values, code)).inc());
    }

    public void onResponseStatus(long status) {
        if (running != null && status >= 200 && status < 300 && labels().onServed()) {
            runAs(labels().current());
        }
        if (status >= 400) {
            engineFailed = true;
            onError("ModelServerError");
        }
    }

    /** The time is that since the request's arrival for the first output, and else since the output before. */
    public void onOutput(boolean isFirst, long waitedNanos) {
        if (isFirst && !engineFailed) {
            metrics.timeToFirstToken
                    .labelValues(RequestMetrics.with(labels().settle(), Boolean.toString(streaming)))
                    .observe(seconds(waitedNanos));
            interTokenLatency = streaming ? metrics.interTokenLatency.labelValues(labels().settle()) : null;
        } else if (interTokenLatency != null) {
            interTokenLatency.observe(seconds(waitedNanos));
        }
    }

    public void onResponseChunk(int bytes, long arrivedAt) {
        responseBytes += bytes;
        responseWorkNanos += metrics.clock.nanos() - arrivedAt;
    }

    public void onUnreadableUsage() {
        metrics.usageFailures.increment();
    }

    public void onFinished(RequestSummary summary, Latency measured) {
        String[] values = labels().settle();
        stopRunning();
        if (summary.lacksUsage()) {
            metrics.estimatedUsage.increment();
        }
        if (prediction != null) {
            metrics.latencies.record(prediction, measured, summary, values);
        }
        if (summary.ending() != RequestSummary.Ending.COMPLETED && summary.usage() == null) {
            return;
        }
        metrics.duration.labelValues(values).observe(summary.seconds());
        metrics.responseProcessing.observe(seconds(responseWorkNanos));
        observeIfKnown(metrics.responseSize, responseBytes);
        Usage usage = summary.usage();
        if (usage == null) {
            return;
        }
        long generated = usage.completionTokens();
        observeIfKnown(metrics.inputTokens, usage.promptTokens());
        observeIfKnown(metrics.outputTokens, generated);
        observeIfKnown(metrics.cachedTokens, usage.cachedTokens());
        if (generated > 0) {
            metrics.normalizedTimePerToken.labelValues(values).observe(summary.seconds() / (double) generated);
        }
        if (!Double.isNaN(summary.nanosPerToken())) {
            metrics.timePerToken.labelValues(values).observe(summary.nanosPerToken() / 1e9);
        }
    }

    /** The response had that many more bytes than the picker was shown. */
    public void onUnseenBytes(long bytes) {
        responseBytes += bytes;
    }

    private void observeIfKnown(Histogram histogram, long value) {
        if (value >= 0) {
            histogram.labelValues(labels().current()).observe((double) value);
        }
    }

    /** The gauge that was raised is the one that is lowered, whatever becomes of the labels in between. */
    private void runAs(String[] values) {
        stopRunning();
        GaugeDataPoint gauge = metrics.running.labelValues(values);
        gauge.inc();
        running = gauge;
    }

    private void stopRunning() {
        if (running != null) {
            running.dec();
            running = null;
        }
    }

    /** A request that ends before it is parsed names no model. */
    private RequestLabels labels() {
        if (labels == null) {
            labels = new RequestLabels(
                    metrics.clientLabels, new ClientLabels.Asked(ModelName.NONE, ModelName.NONE, fairnessId, 0));
        }
        return labels;
    }

    static double seconds(long nanos) {
        return (double) nanos / 1e9;
    }
}
