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

    /** Another replica has sent a prompt there. Each hash is XORed with the request's cache scope. */
    default void onPlacedByPeer(PoolSnapshot pool, Endpoint endpoint, Prompt.Sequence scoped) {}

    /** That endpoint has failed another replica's prompt, of which it held only the first {@code cachedTokens} before. */
    default void onFailedAtReplica(PoolSnapshot pool, Endpoint endpoint, Prompt.Sequence scoped, int cachedTokens) {}

    /** Blocks in the index, counted once for each endpoint that holds them. */
    long indexedBlocks();
}
