package io.epp.server.http.front;

import io.epp.datastore.Clock;

/**
 * Keeps retries to a share of the requests, so that they cannot feed an overload. Each request earns a part of a retry. The
 * savings are capped by the open requests, which is as many as one engine's death can fail at once. Any thread may call.
 */
final class RetryBudget {
    private static final double EARNED_BY_A_REQUEST = 0.25;

    /** These two let a quiet pool retry as well. */
    private static final double EARNED_IN_A_SECOND = 2;

    private static final int LEAST_CAP = 20;

    private final Clock clock;
    private double saved = LEAST_CAP;
    private double cap = LEAST_CAP;
    private long earnedAt;

    RetryBudget(Clock clock) {
        this.clock = clock;
        earnedAt = clock.nanos();
    }

    synchronized void onRequest(int openRequests) {
        cap = LEAST_CAP + openRequests;
        earn(EARNED_BY_A_REQUEST);
    }

    /** Takes one retry, if one is saved. */
    synchronized boolean spend() {
        earn(0);
        if (saved < 1) {
            return false;
        }
        saved--;
        return true;
    }

    /** The retry that was paid for has found no endpoint. */
    synchronized void refund() {
        earn(1);
    }

    private void earn(double amount) {
        long now = clock.nanos();
        saved = Math.min(cap, saved + amount + EARNED_IN_A_SECOND * (double) (now - earnedAt) / 1e9);
        earnedAt = now;
    }
}
