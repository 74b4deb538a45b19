package io.epp.server.metrics;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.Named;
import io.epp.scheduling.admission.Ticket;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.scheduling.api.Usage;
import io.prometheus.metrics.core.datapoints.DistributionDataPoint;
import io.prometheus.metrics.core.metrics.Histogram;
import org.jspecify.annotations.Nullable;

/** Writes one request into the {@link RequestMetrics} as it goes. For one thread. */
public final class RequestRecord {

    private final RequestMetrics metrics;
    private final String fairnessId;
    private String model = "";
    private String targetModel = "";
    private int priority;
    private String @Nullable [] labels;
    private boolean isConfigured;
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
    public void onParsed(Request request, String target, int objectivePriority, String rule, long bodyBytes) {
        model = request.model();
        targetModel = target;
        priority = objectivePriority;
        streaming = request.streaming();
        hasPrompt = request.prompt().tokens() > 0;
        requestBytes = bodyBytes;
        if (!rule.isEmpty()) {
            metrics.rewrites.labelValues(rule, labels()[0], labels()[1]).inc();
        }
    }

    /** Its label is kept however many other names clients have sent. Call before {@link #onParsed}. */
    public void onConfiguredModel() {
        isConfigured = true;
    }

    public Ticket.Observer inFlowControl(long bodyBytes) {
        return metrics.flow.observerOf(labels(), bodyBytes);
    }

    public void onRouted(Endpoint endpoint, long parseNanos, long scheduleNanos) {
        metrics.scheduling.observe(seconds(scheduleNanos));
        metrics.requestProcessing.observe(seconds(parseNanos + scheduleNanos));
        metrics.attempts.succeeded(labels()[1], endpoint);
        metrics.total.labelValues(labels()).inc();
        metrics.running.labelValues(labels()).inc();
        observeIfKnown(metrics.requestSize, requestBytes);
        if (!hasPrompt) {
            metrics.withoutPrompt.increment();
        }
    }

    public void onPlaced(Named<?> handler, Placement.Split split, @Nullable SplitObstacle skipped) {
        if (skipped != null) {
            metrics.skippedSplits.add(skipped);
        }
        if (split == Placement.Split.NOT_ASKED) {
            return;
        }
        String[] values = {
            handler.name(),
            handler.type(),
            labels()[1],
            split == Placement.Split.PREFILL_DECODE ? "prefill-decode" : "decode-only"
        };
        metrics.splits.labelValues(values).inc();
        metrics.oldSplits.labelValues(values).inc();
        if (split == Placement.Split.NO_PREFILL_ENDPOINT) {
            metrics.withoutPrefill.increment();
        }
    }

    public void onUnschedulable() {
        metrics.attempts.failed(labels()[1]);
    }

    public void onError(String code) {
        metrics.errors.labelValues(RequestMetrics.with(labels(), code)).inc();
    }

    public void onResponseStatus(long status) {
        if (status >= 400) {
            engineFailed = true;
            onError("ModelServerError");
        }
    }

    /** The time is that since the request's arrival for the first output, and else since the output before. */
    public void onOutput(boolean isFirst, long waitedNanos) {
        if (isFirst && !engineFailed) {
            metrics.timeToFirstToken
                    .labelValues(RequestMetrics.with(labels(), Boolean.toString(streaming)))
                    .observe(seconds(waitedNanos));
            interTokenLatency = streaming ? metrics.interTokenLatency.labelValues(labels()) : null;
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

    public void onFinished(RequestSummary summary) {
        if (!summary.targets().isEmpty()) {
            metrics.running.labelValues(labels()).dec();
        }
        if (summary.ending() != RequestSummary.Ending.COMPLETED && summary.usage() == null) {
            return;
        }
        metrics.duration.labelValues(labels()).observe(summary.seconds());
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
            metrics.normalizedTimePerToken.labelValues(labels()).observe(summary.seconds() / (double) generated);
        }
        if (!Double.isNaN(summary.nanosPerToken())) {
            metrics.timePerToken.labelValues(labels()).observe(summary.nanosPerToken() / 1e9);
        }
    }

    private void observeIfKnown(Histogram histogram, long value) {
        if (value >= 0) {
            histogram.labelValues(labels()).observe((double) value);
        }
    }

    private String[] labels() {
        if (labels == null) {
            ClientLabels.Values values = metrics.clientLabels.admit(model, targetModel, fairnessId, isConfigured);
            labels = new String[] {values.model(), values.targetModel(), values.fairnessId(), Integer.toString(priority)
            };
        }
        return labels;
    }

    static double seconds(long nanos) {
        return (double) nanos / 1e9;
    }
}
