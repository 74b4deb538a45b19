package io.epp.scheduling.plugins;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Scorer;
import java.util.Arrays;

/** What several scorers share. */
final class Scores {
    interface Rule {
        double of(Cycle cycle, Endpoint endpoint);
    }

    private Scores() {}

    static Scorer each(Rule rule) {
        return (cycle, candidates, scores) -> Arrays.setAll(scores, i -> rule.of(cycle, candidates.get(i)));
    }

    /** The lowest value scores 1 and the highest 0; if all are equal, 1. NaN stays NaN. */
    static Scorer lowestBest(Rule value) {
        Scorer values = each(value);
        return (cycle, candidates, scores) -> {
            values.score(cycle, candidates, scores);
            double min = Double.POSITIVE_INFINITY;
            double max = Double.NEGATIVE_INFINITY;
            for (double known : scores) {
                min = known < min ? known : min;
                max = known > max ? known : max;
            }
            for (int i = 0; i < scores.length; i++) {
                if (!Double.isNaN(scores[i])) {
                    scores[i] = max > min ? (max - scores[i]) / (max - min) : 1;
                }
            }
        };
    }
}
