package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;

/** Follows the requests that endpoints are given. */
public interface LeaseObserver extends Plugin {
    /** Before the next request is scheduled; and again, with the fallback, if the gateway used one. */
    void onPick(Cycle cycle, Endpoint endpoint);
}
