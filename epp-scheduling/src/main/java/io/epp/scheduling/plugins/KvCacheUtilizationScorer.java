package io.epp.scheduling.plugins;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Scorer;
import java.util.List;

/** Scores the share of the KV cache that is free. */
final class KvCacheUtilizationScorer implements Scorer {
    static final PluginType<?> TYPE =
            PluginType.withoutParameters("kv-cache-utilization-scorer", KvCacheUtilizationScorer::new);

    @Override
    public void score(Cycle cycle, List<Endpoint> candidates, double[] scores) {
        for (int i = 0; i < scores.length; i++) {
            scores[i] = 1 - candidates.get(i).freshMetrics(cycle.now()).kvUsage();
        }
    }
}
