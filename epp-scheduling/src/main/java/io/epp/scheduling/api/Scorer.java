package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;
import java.util.List;
import java.util.Map;

/** Rates the candidates that the filters left. */
public interface Scorer extends Plugin {
    /** The most by which a scorer sets equal candidates apart in order to break their tie. */
    double TIE_MARGIN = 1e-9;

    /**
     * Sets {@code scores[i]} for {@code candidates.get(i)}, from 0 (worst) to 1 (best). NaN means that the input for
     * that candidate is unknown; it then gets the mean of the other candidates' scores.
     */
    void score(Cycle cycle, List<Endpoint> candidates, double[] scores);

    /** A scorer that does not apply is left out of that request's totals and of its decision. */
    default boolean appliesTo(Cycle cycle) {
        return true;
    }

    /** What the score of that endpoint rested on, for explanations, with NaN for what was not known. It must change nothing. */
    default Map<String, Double> input(Cycle cycle, Endpoint endpoint) {
        return Map.of();
    }

    /**
     * For explanations: why the best candidate wins a tie, as a clause such as "it was picked longest ago". It is empty
     * unless this scorer breaks ties itself, by {@link #TIE_MARGIN}.
     */
    default String tieBreak() {
        return "";
    }
}
