package io.epp.server.request;

import com.google.protobuf.ByteString;
import io.epp.datastore.Clock;
import io.epp.datastore.Health.Outcome;
import io.epp.scheduling.Lease;
import io.epp.scheduling.RequestProgress;
import io.epp.scheduling.api.RequestSummary.Ending;
import io.epp.scheduling.api.Usage;
import io.epp.server.body.response.StreamEnd;
import io.epp.server.metrics.RequestRecord;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Follows the answer to one pick, and judges the engines by it. For one thread. */
final class ResponseFollower {
    /** How the request ended, and what went wrong if anything did. */
    record End(
            Ending ending, @Nullable Usage usage, @Nullable String error) {}

    private final Lease lease;
    private final ResponseTap.Expected expected;
    private final RequestProgress progress;
    private final RequestRecord record;
    private final Clock clock;
    private @Nullable ResponseTap tap;
    private @Nullable String servedBy;
    private @Nullable PrefillReport prefill;
    private boolean hasErrorStatus;

    /** Null once it has been told, and for an answer that no engine stores. */
    private @Nullable Consumer<String> onStored;

    ResponseFollower(
            Lease lease, ResponseTap.Expected expected, RequestProgress progress, RequestRecord record, Clock clock) {
        this.lease = lease;
        this.expected = expected;
        this.progress = progress;
        this.record = record;
        this.clock = clock;
    }

    /** The listener hears the answer's id, before the client does. */
    void whenStored(Consumer<String> listener) {
        onStored = listener;
    }

    void onPrefill(PrefillReport report) {
        prefill = report;
        if (report.encoder() != null) {
            lease.onEncoderFailed(report.encoder().address(), report.encoder().outcome());
        }
        if (report.equals(PrefillReport.RUNNING)) {
            lease.onPrefillBegun();
        } else {
            lease.onPrefillEnded(report.outcome());
        }
    }

    /** Says whether the body may change, and with it its length. */
    boolean onHeaders(Headers headers, GatewayReport gateway) {
        lease.onSent();
        for (GatewayReport.Failed failed : gateway.failedAttempts()) {
            moveTo(failed.endpoint());
            // Only the last attempt's headers tell which leg failed.
            if (!lease.hidesPrefill() || failed.outcome() != Outcome.SERVER_ERROR) {
                lease.onDecodeEnded(failed.outcome());
            }
        }
        if (gateway.served() != null) {
            servedBy = gateway.served().toString();
            moveTo(gateway.served());
        }
        if (!headers.get(PrefillReport.HEADER).isEmpty()) {
            onPrefill(PrefillReport.parse(headers.get(PrefillReport.HEADER)));
        }
        long status = headers.number(":status");
        progress.onStatus(status);
        hasErrorStatus = status >= 400;
        if (hasErrorStatus) {
            Outcome outcome = Blame.ofResponse(headers, gateway.details());
            boolean mayBePrefills =
                    prefill == null ? lease.hidesPrefill() && outcome == Outcome.SERVER_ERROR : prefill.isFinal();
            onFailure(mayBePrefills ? null : outcome);
        }
        tap = new ResponseTap(headers, expected, progress, record);
        return tap.changesBody();
    }

    /** Sent to its pod's primary port, a request is served by another rank than the gateway thinks. */
    private void moveTo(SubsetHint serving) {
        if (lease.placement().port() == 0) {
            lease.servedBy(serving.and(Route.standsInFor(lease.picks().get(0))));
        }
    }

    /** The endpoint that answers has failed; null if that shows nothing of its engine. */
    void onFailure(@Nullable Outcome outcome) {
        lease.onDecodeEnded(outcome);
        lease.onFailed();
    }

    Map<String, String> addedHeaders() {
        return lease.responseHeaders(servedBy);
    }

    /** Gives the bytes to pass on. */
    ByteString onChunk(ByteString chunk) {
        long now = clock.nanos();
        boolean isFirst = tap().hasFirstOutput(chunk);
        ByteString passed = tap().pass(chunk, now);
        if (onStored != null && !hasErrorStatus && !tap().responseId().isEmpty()) {
            onStored.accept(tap().responseId());
            onStored = null;
        }
        if (!hasErrorStatus && progress.hasOutput() && tap().fault() == null) {
            if (isFirst) {
                lease.onFirstChunk();
            }
            lease.onToken(now);
        }
        return passed;
    }

    /** The response has come to its end. A gateway that has not shown the end of the body leaves only the status to go by. */
    End onEnd(boolean seesBody) {
        Usage usage = seesBody ? tap().finish() : tap().finishUnseen();
        if (hasErrorStatus) {
            return new End(Ending.COMPLETED, usage, null);
        }
        StreamEnd.Fault fault = tap().fault();
        if (fault != null) {
            Outcome outcome = Blame.ofEvent(fault, progress.hasOutput());
            return fail(
                    outcome,
                    outcome == null ? Ending.COMPLETED : Ending.ENGINE_FAILED,
                    usage,
                    "the engine sent an error event");
        }
        if (seesBody && tap().lacksLastEvent()) {
            return fail(
                    Outcome.BROKEN_OFF,
                    Ending.ENGINE_FAILED,
                    usage,
                    "the engine's stream ended without its last event");
        }
        if (!seesBody && !progress.hasOutput()) {
            lease.onFirstChunk();
        }
        lease.onDecodeEnded(!seesBody || progress.hasOutput() ? Outcome.ANSWERED : null);
        return new End(Ending.COMPLETED, usage, null);
    }

    /** The gateway's log tells what its stream cannot: whether the response was complete, and who broke it off. */
    End onLogged(LoggedEnd logged) {
        tap().onUnseenBytes(logged.bodyBytes());
        return switch (logged.how()) {
            case COMPLETED -> onEnd(false);
            case BROKEN_OFF ->
                fail(Outcome.BROKEN_OFF, Ending.ENGINE_FAILED, null, "the engine broke off its response");
            case CUT_SHORT -> new End(Ending.CUT_SHORT, null, "the stream closed before the response had ended");
        };
    }

    private End fail(@Nullable Outcome outcome, Ending ending, @Nullable Usage usage, String error) {
        record.onError("ModelServerError");
        onFailure(outcome);
        return new End(ending, usage, error);
    }

    /** Whether all that counts has come. Many clients leave at the last event, without waiting for the end of the body. */
    boolean isOver() {
        return tap != null && (tap.fault() != null || tap.hasLastEvent());
    }

    /** The stream has closed early. A gateway closes it in the same way for a client that leaves and an engine that resets. */
    void onCutShort(boolean mayBeEngines) {
        if (tap != null && mayBeEngines) {
            lease.onDecodeEnded(Outcome.CUT_SHORT);
        }
    }

    /** The bytes not yet passed on. */
    ByteString heldBack() {
        return tap().heldBack();
    }

    /** Frees native memory. */
    void close() {
        if (tap != null) {
            tap.abandon();
        }
    }

    private ResponseTap tap() {
        if (tap == null) {
            // The gateway withheld the headers, so their length cannot be corrected and the body must stay as it is.
            tap = new ResponseTap(new Headers(Map.of()), expected.withoutRewrite(), progress, record);
        }
        return tap;
    }
}
