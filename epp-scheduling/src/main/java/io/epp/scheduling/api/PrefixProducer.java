package io.epp.scheduling.api;

/** Knows how much of a prompt each endpoint has cached. */
public interface PrefixProducer extends Plugin {
    /** The type, and so the name, of the producer that a plugin gets if its config names none. */
    String DEFAULT = "approx-prefix-cache-producer";

    /** The type of the producer that reads the engines' KV events. */
    String PRECISE = "precise-prefix-cache-producer";

    /** Computed once for each cycle, however many plugins ask. */
    PrefixMatch match(Cycle cycle);

    /** Blocks in the index, counted once for each endpoint that holds them. */
    long indexedBlocks();
}
