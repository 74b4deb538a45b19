package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;
import java.util.List;

/** Narrows the candidates. A profile's filters run in the order listed. */
public interface Filter extends Plugin {
    /** The candidates to keep; none fails the profile. The given list is never empty and must not be changed. */
    List<Endpoint> filter(Cycle cycle, List<Endpoint> candidates);
}
