package io.epp.scheduling.api;

import org.jspecify.annotations.Nullable;

/** Is told how each request ended, refused ones included. A plugin of this kind is in use once a config declares it. */
public interface RequestObserver extends Plugin {
    /**
     * Called once for each request, before any {@link LeaseObserver#onEnd} for the endpoint that answered.
     *
     * @param cycle the one that placed the request, with its per-request values; null if it was never placed
     */
    void onFinished(RequestSummary summary, @Nullable Cycle cycle);
}
