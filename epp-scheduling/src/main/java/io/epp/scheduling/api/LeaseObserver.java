package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;

/**
 * Follows the requests that endpoints are given. Each {@link #onPick} is followed by exactly one {@link #onEnd}. If the
 * gateway used a fallback, the request ends on the first endpoint and is picked again on that one. A split request
 * is picked on the endpoint of each {@linkplain Cycle#stageOf stage}, and ends on all but the last at the first output.
 */
public interface LeaseObserver extends Plugin {
    /** Before the next request is scheduled. */
    void onPick(Cycle cycle, Endpoint endpoint);

    /** The first output has come. Keep-alives and events that precede the prefill do not count. At most once. */
    default void onFirstChunk(Cycle cycle, Endpoint endpoint) {}

    /**
     * The endpoint has refused or failed the request, so it should not be credited with the prompt. At most once, and before
     * {@link #onEnd}.
     *
     * @param cachedTokens how much of the prompt it was believed to hold before the pick
     */
    default void onFailed(Cycle cycle, Endpoint endpoint, int cachedTokens) {}

    default void onEnd(Cycle cycle, Endpoint endpoint) {}
}
