package io.epp.scheduling.health;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics;
import io.epp.datastore.Health.Outcome;
import io.epp.datastore.Vitals;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.Stage;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * What one pick of one request shows of its engines. Each stage is judged at most once. Call under the scheduler's lock,
 * except for {@link #onToken}.
 */
public final class Attempt {
    private final HealthMonitor monitor;
    private final Cycle cycle;
    private final long promptKey;
    private final @Nullable Endpoint prefill;
    private Endpoint decode;
    private @Nullable Consumer<Endpoint> onStuck;
    private boolean isSent;
    private boolean prefillHasEnded;
    private boolean decodeIsJudged;
    private boolean isPrefillWatched;
    private boolean wasOvertaken;
    private boolean hasOutput;
    private long sentAt;

    /** The endpoint that kept this request waiting at the last check, and since when. */
    private @Nullable Endpoint debtor;

    private long owedSince;

    public Attempt(HealthMonitor monitor, Cycle cycle, Endpoint decode) {
        this.monitor = monitor;
        this.cycle = cycle;
        this.decode = decode;
        promptKey = RecentFailures.keyOf(cycle.request());
        prefill = cycle.prefill();
        prefillHasEnded = prefill == null;
    }

    /** The listener may be told more than once, on another thread and under the scheduler's lock. */
    public void whenStuck(Consumer<Endpoint> listener) {
        onStuck = listener;
    }

    /** The engines have the whole request, so from now on a silence is theirs and not the client's. */
    public void onSent() {
        if (!isSent) {
            isSent = true;
            sentAt = monitor.clock.nanos();
            monitor.waiting.add(this);
            owe(prefill == null ? decode : prefill, sentAt);
        }
    }

    /** The gateway has used a fallback. */
    public void moveTo(Endpoint serving) {
        decode = serving;
        decodeIsJudged = false;
        if (prefillHasEnded) {
            owe(serving, monitor.clock.nanos());
        }
    }

    /** The front runs the prefill leg before decode's, and will tell when it ends. */
    public void onPrefillBegun() {
        isPrefillWatched = cycle.request().handling().decodesAlone();
    }

    /** Judges the prefill endpoint, unless the outcome is null. */
    public void onPrefillEnded(@Nullable Outcome outcome) {
        if (prefillHasEnded || prefill == null) {
            return;
        }
        prefillHasEnded = true;
        owe(decode, monitor.clock.nanos());
        if (outcome == Outcome.ANSWERED) {
            monitor.silenceOf(prefill).onPrefilled(cycle);
            monitor.datastore.noteToken(prefill, monitor.clock.nanos());
        }
        if (outcome != null) {
            monitor.judge(cycle, promptKey, prefill, outcome);
        }
    }

    /**
     * What output implies for a prefill leg of which no sidecar has told. Other sidecars decode alone when prefill is down,
     * so a pod that refuses connections cannot have run it.
     */
    public Outcome presumedPrefill() {
        return prefill != null && prefill.vitals().reach() == Vitals.Reach.REFUSED && monitor.reachesAnyEngine()
                ? Outcome.UNREACHABLE
                : Outcome.ANSWERED;
    }

    /** Judges the encoders at that address, or all of them if it is null. */
    public void onEncoded(@Nullable Address address, Outcome outcome) {
        for (Stage stage : cycle.stages()) {
            if (stage.name().equals(Stage.ENCODE)
                    && (address == null || stage.endpoint().address().equals(address))) {
                monitor.judge(cycle, promptKey, stage.endpoint(), outcome);
            }
        }
    }

    /** Whether an error could be either leg's, because no sidecar has told of prefill. */
    public boolean hidesPrefill() {
        return !prefillHasEnded;
    }

    public void onFirstOutput() {
        onAnswering();
        if (!hasOutput) {
            onEncoded(null, Outcome.ANSWERED);
        }
        hasOutput = true;
        if (cycle.request().handling().runsModel()) {
            long now = monitor.clock.nanos();
            monitor.silenceOf(decode).onOutput(now - cycle.now());
            monitor.datastore.noteToken(decode, now);
            monitor.datastore.noteFirstOutput(decode, cycle.now(), now);
        }
    }

    /** On the request's own thread, with no lock. */
    public void onToken(long now) {
        if (cycle.request().handling().runsModel()) {
            monitor.datastore.noteToken(decode, now);
        }
    }

    /** Judges the endpoint that answers, unless the outcome is null. */
    public void onDecodeEnded(@Nullable Outcome outcome) {
        if (outcome == Outcome.CUT_SHORT) {
            close();
        }
        onAnswering();
        if (!decodeIsJudged && outcome == null && cycle.request().handling().runsModel()) {
            monitor.datastore.noteNoOutcome(decode, cycle.now(), monitor.clock.nanos());
        } else if (!decodeIsJudged && outcome != null && isEvidence(outcome)) {
            monitor.judge(cycle, promptKey, decode, outcome);
        }
        decodeIsJudged = true;
    }

    /** A stream that closes before any output, while its engine is at work, is a client's that tired of a long prefill. */
    private boolean isEvidence(Outcome outcome) {
        boolean runsModel = cycle.request().handling().runsModel();
        return switch (outcome) {
            case ANSWERED -> runsModel;
            case CUT_SHORT -> runsModel && (hasOutput || decode.vitals().quietSince(cycle.now()) == cycle.now());
            default -> true;
        };
    }

    private void onAnswering() {
        isSent = true;
        debtor = null;
        monitor.waiting.remove(this);
    }

    /** A request that gives up still counts for the time that it waited. */
    public void close() {
        if (debtor != null && wouldShowProgress(debtor)) {
            monitor.silenceOf(debtor).bank(owedSince, monitor.clock.nanos());
        }
        onAnswering();
    }

    void noteWait(long now) {
        if (!prefillHasEnded && prefill != null && !isPrefillWatched) {
            owe(debtorOfSplit(prefill, now), now);
        }
        if (debtor != null && wouldShowProgress(debtor)) {
            monitor.silenceOf(debtor).owe(owedSince);
        }
    }

    /** A gateway does not show when prefill ends. It owes some progress, and decode does once prefill is plainly through. */
    private @Nullable Endpoint debtorOfSplit(Endpoint first, long now) {
        if (first.vitals().quietSince(sentAt) == sentAt) {
            return first;
        }
        EngineMetrics page = first.peekMetrics(now);
        wasOvertaken |= monitor.silenceOf(first).hasPrefilledAfter(cycle);
        return wasOvertaken || page.running() + page.waiting() == 0 ? decode : null;
    }

    /** On a page without token counters, a long answer that is not streamed may move nothing. */
    private boolean wouldShowProgress(Endpoint endpoint) {
        return cycle.request().streaming()
                || endpoint.vitals().showsProgress()
                || endpoint.vitals().reach().isDown();
    }

    /** An engine may be fetching a client's slow URL, and a request whose rank it chose may be on another. */
    private void owe(@Nullable Endpoint endpoint, long now) {
        Request request = cycle.request();
        boolean isEvidence = request.handling().runsModel()
                && !request.handling().ignoresRank()
                && !request.prompt().hasMedia();
        if (isEvidence && !Objects.equals(endpoint, debtor)) {
            debtor = endpoint;
            owedSince = now;
        }
    }

    /** Takes the endpoints that are stuck, each with how long a request should have waited on it before it is told. */
    void tellIfStuck(Map<Endpoint, Long> stuck, long now) {
        Endpoint awaited = !prefillHasEnded && prefill != null && stuck.containsKey(prefill) ? prefill : decode;
        Long grace = stuck.get(awaited);
        if (onStuck != null && grace != null && now - sentAt >= grace) {
            onStuck.accept(awaited);
        }
    }
}
