package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;

/** Says how long a request would take. One that a config declares comes before the default, and gives the predictions that decisions and series show. */
public interface LatencyPredictor extends Plugin {
    /** The type, and so the name, of the one that the default policy uses. */
    String DEFAULT = "engine-speed-producer";

    /**
     * The times from the pick on, if the request were sent now.
     *
     * @param prefill the same as {@code decode}, unless the request is split
     */
    Latency predict(Cycle cycle, Endpoint prefill, Endpoint decode);
}
