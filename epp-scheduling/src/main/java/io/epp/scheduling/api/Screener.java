package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;
import java.util.List;

/** Narrows a request's candidates once, before any profile runs. Declaring one is enough to put it to use. */
public interface Screener extends Plugin {
    /** The candidates to keep; with none, the request gets 503. The given list is never empty and must not be changed. */
    List<Endpoint> screen(Cycle cycle, List<Endpoint> candidates);
}
