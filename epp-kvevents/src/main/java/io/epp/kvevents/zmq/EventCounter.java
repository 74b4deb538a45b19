package io.epp.kvevents.zmq;

/** What a {@link KvEventSubscriber} counts, over all publishers. */
public enum EventCounter {
    /** Live and replayed, whatever became of them. */
    MESSAGES,
    STORED_EVENTS,
    REMOVED_EVENTS,
    CLEARED_EVENTS,
    UNKNOWN_EVENTS,
    UNKNOWN_FIELDS,
    /** Messages with a damaged payload or the wrong frames. */
    DECODE_ERRORS,
    OVERSIZE_MESSAGES,
    /** Jumps in a rank's live sequence, whether or not a replay closed them. */
    GAPS,
    /** A sequence that began again, or a new connection that could not be shown to continue the last. */
    RESTARTS,
    REPLAYS_OK,
    REPLAYS_FAILED,
    /** Messages on the bound socket that belong to no single endpoint of the pool. */
    UNATTRIBUTED_MESSAGES,
    /** Live messages that found no room to wait for a replay, and are left for a replay to fetch. */
    DEFERRED_MESSAGES,
    /** Messages that arrived so slowly, while others waited for their memory, that their connection was closed. */
    STALLED_MESSAGES,
    /** Connections to the bound socket past the limit on their number. */
    REFUSED_CONNECTIONS
}
