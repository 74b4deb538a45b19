package io.epp.scheduling.plugins.support;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.Scorer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** What several scorers share. */
public final class Scores {
    public interface Rule {
        double of(Cycle cycle, Endpoint endpoint);
    }

    private Scores() {}

    /** NaN if no prompt was read. */
    public static Map<String, Double> matchOf(PrefixMatch match, Endpoint endpoint) {
        return Map.of("matchedTokens", match.totalBlocks() == 0 ? Double.NaN : match.matchedTokens(endpoint));
    }

    public static Scorer each(Rule rule) {
        return (cycle, candidates, scores) -> Arrays.setAll(scores, i -> rule.of(cycle, candidates.get(i)));
    }

    /** Wraps a scorer so that decisions show its input under that name. */
    public static Scorer reading(String name, Rule input, Scorer scorer) {
        return new Scorer() {
            @Override
            public void score(Cycle cycle, List<Endpoint> candidates, double[] scores) {
                scorer.score(cycle, candidates, scores);
            }

            @Override
            public Map<String, Double> input(Cycle cycle, Endpoint endpoint) {
                return Map.of(name, input.of(cycle, endpoint));
            }
        };
    }

    /** The lowest value scores 1 and the highest 0; if all are equal, 1. NaN stays NaN. */
    public static Scorer lowestBest(Rule value) {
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
