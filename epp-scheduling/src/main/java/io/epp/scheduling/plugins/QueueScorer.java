package io.epp.scheduling.plugins;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Scorer;
import java.util.List;

/** Gives the shortest engine queue 1 and the longest 0. */
final class QueueScorer implements Scorer {
    static final PluginType<?> TYPE = PluginType.withoutParameters("queue-scorer", QueueScorer::new);

    @Override
    public void score(Cycle cycle, List<Endpoint> candidates, double[] scores) {
        double min = Double.POSITIVE_INFINITY;
        double max = Double.NEGATIVE_INFINITY;
        for (int i = 0; i < scores.length; i++) {
            double waiting = candidates.get(i).freshMetrics(cycle.now()).waiting();
            scores[i] = waiting;
            if (!Double.isNaN(waiting)) {
                min = Math.min(min, waiting);
                max = Math.max(max, waiting);
            }
        }
        for (int i = 0; i < scores.length; i++) {
            if (!Double.isNaN(scores[i])) {
                scores[i] = max > min ? (max - scores[i]) / (max - min) : 1;
            }
        }
    }
}
