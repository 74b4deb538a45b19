package io.epp.server.metrics;

import io.epp.datastore.Clock;
import io.epp.datastore.support.Tally;
import io.epp.datastore.support.Throttle;
import io.epp.scheduling.api.SplitObstacle;
import io.prometheus.metrics.core.metrics.Counter;
import io.prometheus.metrics.core.metrics.Gauge;
import io.prometheus.metrics.core.metrics.Histogram;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The series about requests and responses; a {@link RequestRecord} writes one request into them. */
public final class RequestMetrics {
    private static final Logger LOG = LoggerFactory.getLogger(RequestMetrics.class);
    private static final String PREFIX = Series.GO_PREFIX + "request_";
    private static final String[] LABELS = {"model_name", "target_model_name", "fairness_id", "priority"};

    private static final int MAX_LOGGED_OBJECTIVES = 100;
    private static final int MAX_NAME_CHARS = 253;

    private final Throttle warnings;
    final Clock clock;
    final ClientLabels clientLabels;
    final Attempts attempts;
    final FlowMetrics flow;
    final LatencyMetrics latencies;
    final Tally<SplitObstacle> skippedSplits;
    private final io.micrometer.core.instrument.Counter droppedFields;
    private final io.micrometer.core.instrument.Counter unknownObjectives;
    private final Set<String> loggedObjectives = ConcurrentHashMap.newKeySet();
    final io.micrometer.core.instrument.Counter estimatedUsage;
    final Counter total;
    final Counter errors;
    final Gauge running;
    final Histogram duration;
    final Histogram requestSize;
    final Histogram responseSize;
    final Histogram inputTokens;
    final Histogram outputTokens;
    final Histogram cachedTokens;
    final Histogram normalizedTimePerToken;
    final Histogram timeToFirstToken;
    final Histogram timePerToken;
    final Histogram interTokenLatency;
    final Histogram scheduling;
    final Histogram requestProcessing;
    final Histogram responseProcessing;
    final Counter rewrites;
    final Counter splits;
    final Counter oldSplits;
    final io.micrometer.core.instrument.Counter withoutPrefill;
    final io.micrometer.core.instrument.Counter withoutPrompt;
    final io.micrometer.core.instrument.Counter usageFailures;

    RequestMetrics(
            Series series,
            Clock clock,
            ClientLabels clientLabels,
            Attempts attempts,
            FlowMetrics flow,
            Tally<SplitObstacle> skippedSplits) {
        this.skippedSplits = skippedSplits;
        this.flow = flow;
        this.clock = clock;
        warnings = new Throttle(clock, Duration.ofMinutes(10));
        this.clientLabels = clientLabels;
        this.attempts = attempts;
        latencies = new LatencyMetrics(series);
        total = series.counter(PREFIX + "total", "Requests routed", LABELS);
        errors = series.counter(
                PREFIX + "error_total", "Requests refused by the picker or the engine", with(LABELS, "error_code"));
        running = series.gauge(PREFIX + "running", "Requests in flight", LABELS);
        duration = series.histogram(
                PREFIX + "duration_seconds",
                "From request headers to the response's end",
                Buckets.latency(3600),
                LABELS);
        requestSize =
                series.histogram(PREFIX + "size_bytes", "Request body size", Buckets.powersOfTwo(64, 1 << 30), LABELS);
        responseSize = series.histogram(
                Series.GO_PREFIX + "response_size_bytes", "Response body size", Buckets.tokens(65536), LABELS);
        inputTokens = series.histogram(PREFIX + "input_tokens", "Prompt tokens", Buckets.tokens(1 << 20), LABELS);
        outputTokens = series.histogram(PREFIX + "output_tokens", "Generated tokens", Buckets.tokens(8192), LABELS);
        cachedTokens = series.histogram(
                PREFIX + "cached_tokens", "Prompt tokens that the engine had cached", Buckets.tokens(1 << 20), LABELS);
        normalizedTimePerToken = series.histogram(
                PREFIX + "ntpot_seconds", "Request duration over generated tokens", Buckets.steps(.001, 10), LABELS);
        timeToFirstToken = series.histogram(
                PREFIX + "ttft_seconds", "Time to the first output", Buckets.latency(120), with(LABELS, "streaming"));
        timePerToken = series.histogram(
                PREFIX + "streaming_tpot_seconds",
                "Time for each token after the first",
                Buckets.steps(.0005, 2),
                LABELS);
        interTokenLatency = series.histogram(
                PREFIX + "streaming_itl_seconds", "Time between response chunks", Buckets.steps(.001, 2), LABELS);
        double[] quick = Buckets.steps(.0001, .1);
        scheduling = series.histogram(Series.GO_PREFIX + "scheduler_e2e_duration_seconds", "Time to pick", quick);
        requestProcessing = series.histogram(PREFIX + "processing_duration_seconds", "Time to parse and pick", quick);
        responseProcessing = series.histogram(
                Series.GO_PREFIX + "response_processing_duration_seconds", "Time spent reading a response", quick);
        rewrites = series.counter(
                Series.GO_PREFIX + "model_rewrite_decisions_total",
                "Targets chosen by a rewrite rule",
                "model_rewrite_name",
                "model_name",
                "target_model");
        String[] splitLabels = {"plugin_name", "plugin_type", "model_name", "decision_type"};
        splits = series.counter(
                Series.GO_PREFIX + "disagg_decision_total", "Requests that were split, or not", splitLabels);
        oldSplits =
                series.counter(Series.GO_PREFIX + "pd_decision_total", "The same, under its older name", splitLabels);
        withoutPrefill = series.ownCounter(
                "epp_prefill_unavailable_total", "Requests that were to be split, but found no prefill endpoint");
        withoutPrompt = series.ownCounter(
                "epp_requests_without_prompt_total", "Requests routed by load alone, because no prompt was read");
        droppedFields = series.ownCounter(
                "epp_steering_fields_dropped_total", "Requests whose body named a host or a rank, which was removed");
        unknownObjectives = series.ownCounter(
                "epp_unknown_objectives_total", "Requests that named an objective which the pool does not have");
        estimatedUsage =
                series.ownCounter("epp_usage_estimated_total", "Answers without usage, whose tokens were estimated");
        usageFailures =
                series.ownCounter("epp_usage_read_failures_total", "Responses whose token usage was unreadable");
    }

    public RequestRecord begin(String fairnessId) {
        return new RequestRecord(this, fairnessId);
    }

    public void onFieldsDropped() {
        droppedFields.increment();
        if (warnings.allows("fields")) {
            LOG.warn(
                    "fields that name a host or a rank, such as kv_transfer_params, were removed from a request; if a proxy of yours sets them, pass --pass-steering-fields");
        }
    }

    void onUnknownObjective(String name) {
        unknownObjectives.increment();
        String shown = name.substring(0, Math.min(name.length(), MAX_NAME_CHARS));
        if (loggedObjectives.size() < MAX_LOGGED_OBJECTIVES && loggedObjectives.add(shown)) {
            LOG.warn(
                    "a request names the objective \"{}\", which this pool does not have, so it gets the usual priority",
                    shown);
        }
    }

    static String[] with(String[] labels, String last) {
        return Stream.concat(Stream.of(labels), Stream.of(last)).toArray(String[]::new);
    }
}
