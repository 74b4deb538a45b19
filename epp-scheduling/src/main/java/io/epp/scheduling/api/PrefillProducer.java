package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;

/** Knows how much prefill work a new request would wait behind. */
public interface PrefillProducer extends Plugin {
    /** The type, and so the name, of the producer that a plugin gets if its config names none. */
    String DEFAULT = "pending-prefill-producer";

    /** The uncached prompt tokens of the endpoint's requests that still await their first token. */
    long pendingTokens(Cycle cycle, Endpoint endpoint);
}
