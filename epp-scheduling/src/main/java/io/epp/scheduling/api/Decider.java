package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;

/** Says whether a request's prompt is worth prefilling on another endpoint than the one that decodes it. */
public interface Decider extends Plugin {
    boolean shouldSplit(Cycle cycle, Endpoint decode);
}
