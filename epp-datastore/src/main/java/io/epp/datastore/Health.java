package io.epp.datastore;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Whether an endpoint should get requests. A broken engine looks idle, and so would attract them. Any thread may read it.
 *
 * <pre>
 * OK <--> BUSY
 *  | evidence of a fault        a sign of life
 *  +---------------------> FAILING <-------> RECOVERING <-- it wakes -- ASLEEP <-- its page says so, from any state
 *  ^                          |    a failure     |
 *  +------- output of a generation --------------+
 * </pre>
 */
public final class Health {
    private static final long FIRST_PAUSE = Duration.ofSeconds(1).toNanos();
    private static final long LONGEST_PAUSE = Duration.ofSeconds(10).toNanos();
    private static final long FIRST_BUSY_PAUSE = Duration.ofMillis(500).toNanos();
    private static final long LONGEST_BUSY_PAUSE = Duration.ofSeconds(2).toNanos();

    /** A probe that is due waits this long for the policy to choose it, which costs no request its cache. */
    private static final long PROBE_PATIENCE = Duration.ofSeconds(2).toNanos();

    /** A request that cannot be retried is risked as a probe only if no other has come for this long. */
    private static final long LAST_PATIENCE = Duration.ofSeconds(15).toNanos();

    /** Streams that were open together and are cut within this time count once, since one client may have had them all. */
    private static final long ONE_CUT = Duration.ofMillis(250).toNanos();

    /** What the endpoint is given. */
    public enum State {
        OK,
        /** It has just refused a request, and is passed over briefly. */
        BUSY,
        /** It gets only probes, at growing pauses. */
        FAILING,
        /** It shows signs of being back, and gets a probe each second until one gives output. */
        RECOVERING,
        /** It gets no work. */
        ASLEEP
    }

    /** Why an endpoint is not {@link State#OK}. */
    public enum Cause {
        SERVER_ERRORS("it answers with server errors"),
        ERROR_EVENTS("it sends error events inside answers with status 200"),
        CUT_STREAMS("its answers break off before their end"),
        NO_PROGRESS("it has requests and makes no progress"),
        UNREACHABLE("it accepts no connections"),
        ASLEEP("its engine is asleep"),
        BUSY("it refuses requests as too busy");

        private final String wording;

        Cause(String wording) {
            this.wording = wording;
        }

        /** A clause for people. */
        public String wording() {
            return wording;
        }
    }

    /** What one request has shown of an endpoint. A client's error shows nothing, and so has no outcome. */
    public enum Outcome {
        /** A generation gave its whole output. */
        ANSWERED,
        SERVER_ERROR,
        UNREACHABLE,
        /** An error event with a server's code. */
        ERROR_EVENT,
        /** The engine broke off, or ended a stream without its last event. */
        BROKEN_OFF,
        /** A gateway closed the stream during the answer, for the client's sake or the engine's. */
        CUT_SHORT,
        /** Requests have waited there, and it has made no progress. */
        STALLED,
        /** A 503 or 429 before any work. */
        BUSY
    }

    final FailureScore errors = FailureScore.ofErrors();
    final FailureScore cuts = FailureScore.ofCutStreams();

    private volatile State state = State.OK;
    private volatile @Nullable Cause cause;
    private volatile long nextRequestAt;
    private long pause;
    private long cutOffAt;
    private long lastCutAt;

    Health() {}

    public State state(long now) {
        State last = state;
        return last == State.BUSY && now - nextRequestAt >= 0 ? State.OK : last;
    }

    /** Null while the state is {@link State#OK}. */
    public @Nullable Cause cause(long now) {
        return state(now) == State.OK ? null : cause;
    }

    /** Whether it is failing or asleep. */
    public boolean isFailing() {
        return state == State.FAILING || state == State.ASLEEP;
    }

    /** A failing or recovering endpoint may have one request after each pause. */
    public boolean takesRequest(long now) {
        return state == State.OK || (state != State.ASLEEP && now - nextRequestAt >= 0);
    }

    /** Whether the next request that it can serve should go there, whatever the policy prefers. */
    public boolean isProbeOverdue(boolean isRepeatable, long now) {
        long patience = state == State.RECOVERING ? 0 : isRepeatable ? PROBE_PATIENCE : LAST_PATIENCE;
        return getsProbes() && now - nextRequestAt >= patience;
    }

    /** A probe has shown nothing, as when it was a bad request, so the next need not wait. */
    synchronized void onProbeWasted(long sentAt, long now) {
        if (getsProbes() && sentAt - cutOffAt >= 0 && nextRequestAt - now > FIRST_PAUSE) {
            nextRequestAt = now + FIRST_PAUSE;
        }
    }

    /** Whether it has failed a request lately, without enough answers since to outweigh that. */
    public synchronized boolean hasRecentErrors() {
        return errors.failures() > 0;
    }

    synchronized void excuseLastError() {
        errors.excuseLast();
    }

    synchronized void onRequest(long now) {
        if (getsProbes()) {
            pause = state == State.RECOVERING ? FIRST_PAUSE : Math.min(2 * pause, LONGEST_PAUSE);
            nextRequestAt = now + pause;
        }
    }

    /** The first output heals, unless the fault was one that comes after it. */
    synchronized void onFirstOutput(long sentAt) {
        if (cause != Cause.ERROR_EVENTS && cause != Cause.CUT_STREAMS) {
            heal(sentAt);
        }
    }

    synchronized void onAnswered(long sentAt) {
        heal(sentAt);
        errors.onSuccess();
        cuts.onSuccess();
    }

    /** An answer that began before the fault says nothing of new requests, except that a stall is over. */
    private void heal(long sentAt) {
        if (state == State.BUSY && sentAt - nextRequestAt >= 0) {
            state = State.OK;
        } else if (getsProbes() && (sentAt - cutOffAt >= 0 || cause == Cause.NO_PROGRESS)) {
            state = State.OK;
            errors.onHealed();
            cuts.onHealed();
        }
    }

    synchronized void onError(Cause kind, double siblingsShare, long now) {
        if (errors.onFailure(siblingsShare) || getsProbes()) {
            cutOff(kind, now);
        }
    }

    /** Under a wave of long answers only the cancelled ones have ended yet, so cuts must also outnumber those still open. */
    synchronized void onCutShort(double siblingsShare, int stillOpen, long sentAt, long now) {
        if (cuts.failures() > 0 && sentAt - lastCutAt < 0 && now - lastCutAt < ONE_CUT) {
            return;
        }
        lastCutAt = now;
        if (cuts.onFailure(siblingsShare) && cuts.failures() >= stillOpen) {
            cutOff(Cause.CUT_STREAMS, now);
        }
    }

    synchronized void onBusy(long now) {
        if (state(now) == State.OK) {
            pause = state == State.BUSY ? Math.min(2 * pause, LONGEST_BUSY_PAUSE) : FIRST_BUSY_PAUSE;
            enter(State.BUSY, Cause.BUSY, now + pause);
        }
    }

    synchronized void cutOff(Cause why, long now) {
        if (state == State.FAILING) {
            cause = why;
        } else if (state != State.ASLEEP) {
            pause = FIRST_PAUSE;
            cutOffAt = now;
            enter(State.FAILING, why, now + pause);
        }
    }

    /** @param isBack whether the port was down until this page */
    synchronized void onPage(boolean isAsleep, boolean showsProgress, boolean isBack, long now) {
        if (isAsleep) {
            cutOffAt = now;
            enter(State.ASLEEP, Cause.ASLEEP, now);
        } else if (state == State.ASLEEP
                || (state == State.FAILING && (isBack || (showsProgress && cause == Cause.NO_PROGRESS)))) {
            enter(State.RECOVERING, cause, now);
        }
    }

    /** Without a page, only a probe can show that a sleeper has woken. */
    synchronized void onNoPage(long now) {
        if (state == State.ASLEEP) {
            pause = LONGEST_PAUSE;
            enter(State.FAILING, Cause.ASLEEP, now + pause);
        }
    }

    private boolean getsProbes() {
        return state == State.FAILING || state == State.RECOVERING;
    }

    /** The state is written last, since readers take no lock. */
    private void enter(State next, @Nullable Cause why, long nextRequest) {
        cause = why;
        nextRequestAt = nextRequest;
        state = next;
    }
}
