package io.epp.datastore.scrape;

import java.time.Duration;

/** Sits out twice as many scrape intervals after each failure in a row, up to a second's worth. */
final class Backoff {
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(1);

    private final long maxTicks;
    private long pauseTicks;
    private long ticksLeft;

    Backoff(Duration interval) {
        maxTicks = LONGEST_PAUSE.dividedBy(interval);
    }

    /** Counts one interval, and says whether to scrape in it. */
    boolean tick() {
        if (ticksLeft == 0) {
            return true;
        }
        ticksLeft--;
        return false;
    }

    void onFailure() {
        pauseTicks = Math.min(Math.max(1, 2 * pauseTicks), maxTicks);
        ticksLeft = pauseTicks;
    }

    void onSuccess() {
        pauseTicks = 0;
    }
}
