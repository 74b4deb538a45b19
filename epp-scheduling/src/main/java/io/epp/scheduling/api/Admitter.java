package io.epp.scheduling.api;

/** Looks at every request before any profile runs. Declaring one is enough to put it to use. */
public interface Admitter extends Plugin {
    /** Throws a {@link Refusal} to turn the request away. */
    void admit(Cycle cycle);
}
