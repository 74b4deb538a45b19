package io.epp.scheduling.api;

import org.jspecify.annotations.Nullable;

/** Follows the sessions that requests name. */
public interface SessionProducer extends Plugin {
    /** The type, and so the name, of the built-in one. */
    String DEFAULT = "session-state-producer";

    /**
     * A session so far. The times are on the picker's clock.
     *
     * @param turns its requests that have been sent to an engine
     * @param lastTotalTokens the prompt and the answer of its last finished turn
     */
    record State(
            int turns,
            int running,
            int completed,
            long inputTokens,
            long outputTokens,
            long lastTotalTokens,
            long firstSeenAt,
            long lastSeenAt) {}

    /** Null if the request names no session, or one that is new or forgotten. */
    @Nullable
    State stateOf(Cycle cycle);
}
