package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;
import java.util.List;

/** Chooses among scored candidates. */
public interface Picker extends Plugin {
    /** The destination, then any fallbacks. {@code totals[i]} is the weighted sum of candidate i's scores. */
    List<Endpoint> pick(Cycle cycle, List<Endpoint> candidates, double[] totals);
}
