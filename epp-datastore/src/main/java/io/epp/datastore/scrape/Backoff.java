package io.epp.datastore.scrape;

import java.time.Duration;

/** Sits out twice as many scrape intervals after each failure in a row, up to a second's worth. */
final class Backoff {
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(1);

    private long pauseTicks;
    private long ticksLeft;

    /** Counts one interval, and says whether to scrape in it. */
    boolean tick(Duration interval) {
        // Capped here and not at the failure, since the interval may have stretched in between.
        long maxTicks = LONGEST_PAUSE.toNanos() / interval.toNanos();
        pauseTicks = Math.min(pauseTicks, maxTicks);
        ticksLeft = Math.min(ticksLeft, maxTicks);
        if (ticksLeft == 0) {
            return true;
        }
        ticksLeft--;
        return false;
    }

    void onFailure() {
        pauseTicks = Math.max(1, 2 * pauseTicks);
        ticksLeft = pauseTicks;
    }

    void onSuccess() {
        pauseTicks = 0;
    }
}
