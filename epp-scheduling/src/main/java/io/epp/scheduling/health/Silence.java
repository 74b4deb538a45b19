package io.epp.scheduling.health;

import io.epp.datastore.Endpoint;
import io.epp.datastore.Vitals;
import io.epp.scheduling.api.Cycle;

/** How long one endpoint has kept requests waiting since its last progress. Call under the scheduler's lock. */
final class Silence {
    private final Vitals vitals;

    /** The waits of requests that have since given up, each moment counted once. */
    private long bankedNanos;

    private long bankedUntil;
    private boolean isOwed;
    private long owedSince;
    private long lastFinishedPick;
    private int lastFinishedTokens;
    private long longestBlindWait;

    Silence(Endpoint endpoint, long now) {
        vitals = endpoint.vitals();
        bankedUntil = now;
        lastFinishedPick = now - 1;
    }

    /** Adds a wait that is over, and that no progress has ended. */
    void bank(long since, long now) {
        dropIfProgressed();
        bankedNanos += Math.max(0, now - startOf(since));
        bankedUntil = now;
    }

    boolean hasBanked() {
        dropIfProgressed();
        return bankedNanos > 0;
    }

    /** Notes a request that is still waiting, for the next call of {@link #take}. */
    void owe(long since) {
        owedSince = isOwed && owedSince - since < 0 ? owedSince : since;
        isOwed = true;
    }

    /** The length of the silence up to that time, with the waits noted since the last call. */
    long take(long upTo) {
        dropIfProgressed();
        long open = isOwed ? Math.max(0, upTo - startOf(owedSince)) : 0;
        isOwed = false;
        return bankedNanos + open;
    }

    /** Starts the count again. */
    void forgive(long now) {
        isOwed = false;
        bankedNanos = 0;
        bankedUntil = now;
    }

    /** Notes how long a request waited for its first output. */
    void onOutput(long waitedNanos) {
        longestBlindWait = vitals.reach().isDown() ? Math.max(longestBlindWait, waitedNanos) : 0;
    }

    /** The timeout while the metrics port is down. An engine that has answered slowly since then is given twice as long again. */
    long blindTimeout(long timeout) {
        return Math.max(timeout, 2 * longestBlindWait);
    }

    void onPrefilled(Cycle cycle) {
        lastFinishedPick = cycle.now();
        lastFinishedTokens = cycle.request().prompt().tokens();
    }

    /** Engines prefill in order, though a short prompt may overtake a long one. So a request is through once a later, similar one is. */
    boolean hasPrefilledAfter(Cycle cycle) {
        return lastFinishedPick - cycle.now() > 0
                && lastFinishedTokens >= cycle.request().prompt().tokens() / 2;
    }

    private long startOf(long since) {
        return vitals.quietSince(since - bankedUntil > 0 ? since : bankedUntil);
    }

    private void dropIfProgressed() {
        if (vitals.quietSince(bankedUntil) != bankedUntil) {
            bankedNanos = 0;
        }
    }
}
