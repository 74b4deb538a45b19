package io.epp.server.decisions;

import io.epp.datastore.Endpoint;
import io.epp.datastore.Health;
import io.epp.scheduling.Explainer;
import io.epp.scheduling.Explanation;
import io.epp.scheduling.Lease;
import io.epp.scheduling.Prediction;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.Stage;
import io.epp.scheduling.api.TokenKeys;
import io.opentelemetry.api.trace.Span;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Follows one request into the {@link DecisionLog} and its span. For one thread. */
public final class RequestTrace {

    private final DecisionLog decisions;
    private final String requestId;
    private final long startedAt;
    private final @Nullable Span span;
    private Request request = Request.OPAQUE;
    private @Nullable Decision decision;
    private List<Stage> stages = List.of();
    private List<Decision.Attempt> earlierAttempts = List.of();
    private @Nullable Traffic prefiller;
    private boolean expectsPrompt;

    RequestTrace(DecisionLog decisions, String requestId, Map<String, String> headers) {
        this.decisions = decisions;
        this.requestId = Decision.shortened(requestId);
        startedAt = decisions.clock.nanos();
        span = decisions.tracing == null ? null : decisions.tracing.start(headers);
    }

    /** On some paths there is no prompt to find, and a prefix scorer is rightly without input. */
    public void onParsed(Request parsed, boolean shouldHavePrompt) {
        expectsPrompt = shouldHavePrompt;
        request = parsed;
    }

    /** Lets go of the whole prompt. */
    public void onTrimmed(Request trimmed) {
        request = trimmed;
    }

    /** The last pick is given up for another. */
    public void onRetried(Health.Outcome why) {
        if (decision != null && decision.endpoint() != null) {
            String error = switch (why) {
                case UNREACHABLE -> "the endpoint could not be reached";
                case BUSY -> "the endpoint was busy, so another was tried";
                case STALLED -> "the endpoint made no progress, so another was tried";
                default -> "the endpoint failed, so another was tried";
            };
            decision.outcome()
                    .set(new Decision.Outcome(
                            0, error, null, (double) (decisions.clock.nanos() - startedAt) / 1e9, Latency.NONE));
            earlierAttempts = Stream.concat(
                            earlierAttempts.stream(),
                            Stream.of(new Decision.Attempt(decision.endpoint(), decision.prefill(), error)))
                    .toList();
        }
    }

    /** Gives the headers that carry the trace on to the engine. */
    public Map<String, String> onRouted(Lease lease, List<Explanation> profiles) {
        Endpoint pick = lease.picks().get(0);
        long now = decisions.clock.nanos();
        decisions.trafficOf(pick).onRequest(now);
        // A stage that was kept from the last attempt has been counted.
        lease.placement().stages().stream()
                .filter(stage -> !stages.contains(stage))
                .forEach(stage -> decisions.trafficOf(stage.endpoint()).onRequest(now));
        stages = lease.placement().stages();
        prefiller =
                decisions.trafficOf(Objects.requireNonNullElse(lease.placement().prefill(), pick));
        request = lease.request();
        record(lease, profiles);
        if (span == null) {
            return Map.of();
        }
        span.addEvent("routed");
        return Tracing.headersOf(span);
    }

    public void onFinished(RequestSummary summary, Latency measured, Explainer explainer) {
        if (decision == null && summary.ending() == RequestSummary.Ending.REFUSED) {
            record(null, explainer.profiles());
        }
        if (decision != null) {
            decision.outcome()
                    .set(new Decision.Outcome(
                            summary.status(), summary.error(), summary.usage(), summary.seconds(), measured));
            boolean isAnswered = summary.ending() == RequestSummary.Ending.COMPLETED && summary.status() < 400;
            if (isAnswered && prefiller != null && !decision.isRankGuessed()) {
                prefiller.onAnswered(decision, request.prompt().hasMedia(), summary.usage(), summary.endedAt());
            }
            if (isAnswered && request.handling().runsModel()) {
                // A target counts from the arrival, while the measured time counts from the pick.
                decisions
                        .ttft()
                        .add(
                                summary.nanosToFirstToken() / 1e9,
                                decision.targets().ttft(),
                                summary.endedAt());
                decisions.tpot().add(measured.tpot(), decision.targets().tpot(), summary.endedAt());
            }
        }
        if (span != null) {
            Tracing.end(span, decision, summary);
        }
    }

    private void record(@Nullable Lease lease, List<Explanation> profiles) {
        Endpoint prefill = lease == null ? null : lease.placement().prefill();
        Prediction prediction = lease == null ? null : lease.prediction();
        var made = new Decision(
                decisions.nextId(),
                Instant.now(),
                requestId,
                request.model(),
                request.priority(),
                inEngineTokens(request.prompt().tokens()),
                lease == null ? 0 : inEngineTokens(lease.predictedTokens()),
                lease == null ? null : lease.picks().get(0).spec(),
                prefill == null ? null : prefill.spec(),
                lease != null && lease.isRankGuessed(),
                lease == null ? null : lease.skippedSplit(),
                List.copyOf(profiles),
                earlierAttempts,
                lease == null ? Double.NaN : lease.waitedSeconds(),
                Latency.targetsOf(request),
                prediction == null ? Latency.NONE : prediction.latency(),
                new AtomicReference<>());
        decision = made;
        decisions.add(made, expectsPrompt);
    }

    private int inEngineTokens(int estimated) {
        TokenKeys keys = request.prompt().tokenKeys();
        return keys == null ? estimated : keys.inEngineTokens(estimated);
    }
}
