package io.epp.datastore;

import java.time.Duration;

/**
 * Whether an endpoint has been failing requests. One that fails at once looks idle, and so would attract them. Changed
 * only under the scheduler's lock; readable from any thread.
 */
public final class Health {
    private static final int FAILURES_IN_A_ROW = 3;
    private static final long FIRST_PAUSE = Duration.ofSeconds(1).toNanos();
    private static final long LONGEST_PAUSE = Duration.ofSeconds(15).toNanos();

    private volatile int failures;
    private long pause;
    private long nextProbeAt;

    Health() {}

    public boolean isFailing() {
        return failures >= FAILURES_IN_A_ROW;
    }

    /** A failing endpoint may have one request after each pause. */
    public boolean takesRequest(long now) {
        return !isFailing() || now - nextProbeAt >= 0;
    }

    void onRequest(long now) {
        if (isFailing()) {
            pause = Math.min(2 * pause, LONGEST_PAUSE);
            nextProbeAt = now + pause;
        }
    }

    /** Says whether that changed {@link #isFailing}. */
    boolean onOutcome(Outcome outcome, long now) {
        boolean wasFailing = isFailing();
        failures = switch (outcome) {
            case ANSWERED -> 0;
            case SERVER_ERROR -> Math.min(failures + 1, FAILURES_IN_A_ROW);
            case UNREACHABLE -> FAILURES_IN_A_ROW;
        };
        if (isFailing() && !wasFailing) {
            pause = FIRST_PAUSE;
            nextProbeAt = now + pause;
        }
        return isFailing() != wasFailing;
    }

    /** A client's error is an answer. */
    public enum Outcome {
        ANSWERED,
        SERVER_ERROR,
        UNREACHABLE
    }
}
