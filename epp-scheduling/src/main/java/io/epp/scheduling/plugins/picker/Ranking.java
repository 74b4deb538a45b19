package io.epp.scheduling.plugins.picker;

import io.epp.datastore.Endpoint;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntBinaryOperator;
import java.util.random.RandomGenerator;

/** Takes the best few candidates without sorting them all. */
final class Ranking {
    static final String BY_DRAW = "it was drawn at random";

    private Ranking() {}

    /**
     * Best first, equals in uniformly random order.
     *
     * @param count below 1 means 1, as in the Go pickers
     * @param compare of two candidates' positions; positive if the first is better
     */
    static List<Endpoint> best(
            List<Endpoint> candidates, int count, IntBinaryOperator compare, RandomGenerator random) {
        int wanted = Math.min(Math.max(1, count), candidates.size());
        List<Endpoint> ranked = new ArrayList<>(wanted);
        boolean[] taken = new boolean[candidates.size()];
        while (ranked.size() < wanted) {
            int best = -1;
            int equals = 0;
            for (int i = 0; i < taken.length; i++) {
                int order = taken[i] ? -1 : best < 0 ? 1 : compare.applyAsInt(i, best);
                if (order > 0) {
                    best = i;
                    equals = 1;
                } else if (order == 0 && random.nextInt(++equals) == 0) {
                    best = i;
                }
            }
            taken[best] = true;
            ranked.add(candidates.get(best));
        }
        return ranked;
    }
}
