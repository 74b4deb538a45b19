package io.epp.server.decisions;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.Explanation;
import io.epp.scheduling.Lease;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.TokenKeys;
import io.epp.server.body.response.Usage;
import io.opentelemetry.api.trace.Span;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** Follows one request into the {@link DecisionLog} and its span. For one thread. */
public final class RequestTrace {

    private final DecisionLog decisions;
    private final String requestId;
    private final long startedAt;
    private final @Nullable Span span;
    private Request request = Request.OPAQUE;
    private @Nullable Decision decision;
    private @Nullable Traffic prefiller;
    private long status;
    private boolean expectsPrompt;
    private boolean ended;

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

    /** Gives the headers that carry the trace on to the engine. */
    public Map<String, String> onRouted(Lease lease, List<Explanation> profiles) {
        end("the endpoint could not be reached", null, decision);
        Endpoint pick = lease.picks().get(0);
        Endpoint prefill = lease.placement().prefill();
        decisions.trafficOf(pick).onRequest();
        prefiller = decisions.trafficOf(prefill == null ? pick : prefill);
        if (prefill != null) {
            prefiller.onRequest();
        }
        request = lease.request();
        record(lease, profiles);
        if (span == null) {
            return Map.of();
        }
        span.addEvent("routed");
        return Tracing.headersOf(span);
    }

    public void onStatus(long code) {
        status = code;
    }

    public void onRefused(int code, String message, List<Explanation> profiles) {
        if (decision == null && !ended) {
            record(null, profiles);
        }
        status = code;
        finish(message, null);
    }

    public void onCompleted(@Nullable Usage usage) {
        if (!ended && decision != null && prefiller != null && status < 400 && !decision.isRankGuessed()) {
            prefiller.onAnswered(decision, request.prompt().hasMedia(), usage);
        }
        finish(null, usage);
    }

    /** Does nothing if the request has already ended. */
    public void onClosed() {
        finish("the stream closed before the response had ended", null);
    }

    private void record(@Nullable Lease lease, List<Explanation> profiles) {
        Endpoint prefill = lease == null ? null : lease.placement().prefill();
        var made = new Decision(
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
                new AtomicReference<>());
        decision = made;
        decisions.add(made, expectsPrompt);
    }

    private int inEngineTokens(int estimated) {
        TokenKeys keys = request.prompt().tokenKeys();
        return keys == null ? estimated : keys.inEngineTokens(estimated);
    }

    private void finish(@Nullable String error, @Nullable Usage usage) {
        if (!ended) {
            ended = true;
            end(error, usage, decision);
            if (span != null) {
                Tracing.end(span, decision);
            }
        }
    }

    private void end(@Nullable String error, @Nullable Usage usage, @Nullable Decision open) {
        if (open != null) {
            open.outcome()
                    .set(new Decision.Outcome(
                            status, error, usage, (double) (decisions.clock.nanos() - startedAt) / 1e9));
        }
    }
}
