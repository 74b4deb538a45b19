package io.epp.scheduling.plugins.session;

import io.epp.scheduling.api.Cycle;
import java.time.Duration;

/** Keeps newcomers from passing the requests that a gate holds. Those are asked about again and again, which shows that they are there. */
final class Line {
    private static final long PRESENCE = Duration.ofMillis(200).toNanos();

    private boolean hasHeld;
    private long heldAt;
    private long oldestArrival;

    /** Whether a request that arrived before this one is being held. */
    boolean isAheadOf(Cycle cycle) {
        return isOccupied(cycle.now()) && arrivalOf(cycle) - oldestArrival > PRESENCE / 4;
    }

    boolean isOccupied(long now) {
        return hasHeld && now - heldAt < PRESENCE;
    }

    /** The request is held. Only the oldest keeps the line occupied, so it opens to the next when that one goes or leaves. */
    void onHeld(Cycle cycle) {
        if (!isAheadOf(cycle)) {
            hasHeld = true;
            heldAt = cycle.now();
            oldestArrival = arrivalOf(cycle);
        }
    }

    private static long arrivalOf(Cycle cycle) {
        return cycle.now() - cycle.waited().nanos();
    }
}
