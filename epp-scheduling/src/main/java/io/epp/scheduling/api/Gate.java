package io.epp.scheduling.api;

import java.time.Duration;

/**
 * Can hold a request back once it has been placed, but before it counts anywhere. A held request is placed again in a new
 * cycle about every 50 ms, oldest first. A retry passes no gate. Declaring one is enough to put it to use.
 */
public interface Gate extends Plugin {
    /**
     * Gives zero to let the request go. Otherwise it is held, and is placed again at the latest after that time, however many
     * wait before it. A {@link Refusal} turns it away.
     */
    Duration hold(Cycle cycle, Placement placement);
}
