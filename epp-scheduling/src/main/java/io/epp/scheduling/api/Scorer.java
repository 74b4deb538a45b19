package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;
import java.util.List;

/** Rates the candidates that the filters left. */
public interface Scorer extends Plugin {
    /**
     * Sets {@code scores[i]} for {@code candidates.get(i)}, from 0 (worst) to 1 (best). NaN means that the input for
     * that candidate is unknown; it then gets the mean of the other candidates' scores.
     */
    void score(Cycle cycle, List<Endpoint> candidates, double[] scores);
}
