package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;
import java.util.List;

/** Chooses among scored candidates. */
public interface Picker extends Plugin {
    /** The destination, then any fallbacks. {@code totals[i]} is the weighted sum of candidate i's scores. */
    List<Endpoint> pick(Cycle cycle, List<Endpoint> candidates, double[] totals);

    /**
     * For explanations: why the candidate at {@code picked} has just won against those with the same total, as a clause
     * such as "it was drawn at random". It is empty if this picker broke no tie. It must change nothing.
     */
    default String tieBreak(List<Endpoint> candidates, double[] totals, int picked) {
        return "";
    }
}
