package io.epp.server.tokens;

import java.time.Duration;

/** Stops calls to a tokenizer after three failures in a row, then lets one through now and then. Any thread. */
final class Breaker {
    static final Duration PAUSE = Duration.ofSeconds(10);
    private static final int FAILURES_TO_OPEN = 3;

    private int failures;
    private long nextProbeAt;

    synchronized boolean isOpen() {
        return failures >= FAILURES_TO_OPEN;
    }

    synchronized boolean tryCall(long now) {
        if (!isOpen()) {
            return true;
        }
        if (now - nextProbeAt < 0) {
            return false;
        }
        nextProbeAt = now + PAUSE.toNanos();
        return true;
    }

    /** Says whether this closed it. */
    synchronized boolean onSuccess() {
        boolean wasOpen = isOpen();
        failures = 0;
        return wasOpen;
    }

    /** Says whether this opened it. */
    synchronized boolean onFailure(long now) {
        if (isOpen()) {
            return false;
        }
        nextProbeAt = now + PAUSE.toNanos();
        return ++failures == FAILURES_TO_OPEN;
    }
}
