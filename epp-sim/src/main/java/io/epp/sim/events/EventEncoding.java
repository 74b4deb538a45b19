package io.epp.sim.events;

/** Which generation of vLLM a publisher speaks as. */
public enum EventEncoding {
    /** Up to v0.23: an event is an array, and a replayed batch comes without its topic. */
    ARRAY,
    /** Since: an event is a map, and a replayed batch comes with its topic. */
    MAP
}
