package io.epp.datastore;

/** A load figure that every engine is expected to export. */
public enum Signal {
    /** Requests queued in the engine. */
    WAITING,
    /** Requests in the engine's running batch. */
    RUNNING,
    /** The share of the KV cache in use, from 0 to 1. */
    KV_USAGE
}
