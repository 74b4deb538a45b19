package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;

/** Knows how much of a prompt each endpoint has cached. */
public interface PrefixProducer extends Plugin {
    /** The type, and so the name, of the producer that a plugin gets if its config names none. */
    String DEFAULT = "approx-prefix-cache-producer";

    /** The type of the producer that reads the engines' KV events. */
    String PRECISE = "precise-prefix-cache-producer";

    /** Computed once for each cycle, however many plugins ask. */
    PrefixMatch match(Cycle cycle);

    /**
     * May begin the request's lookup before the scheduler's lock is taken. Unlike every other method, it is called on any thread and
     * at the same time as other calls, so only a producer whose index is thread-safe should override it. What earlier picks change must
     * still be read in {@link #match}. The result is run once the request has been picked for, queued or refused.
     */
    default Runnable lookAhead(Request request, PoolSnapshot pool, long now) {
        return () -> {};
    }

    /** Another replica has sent a prompt there. Each hash is XORed with the request's cache scope. */
    default void onPlacedByPeer(PoolSnapshot pool, Endpoint endpoint, Prompt.Sequence scoped) {}

    /** That endpoint has failed another replica's prompt, of which it held only the first {@code cachedTokens} before. */
    default void onFailedAtReplica(PoolSnapshot pool, Endpoint endpoint, Prompt.Sequence scoped, int cachedTokens) {}

    /** Blocks in the index, counted once for each endpoint that holds them. */
    long indexedBlocks();
}
