package io.epp.scheduling.plugins.affinity;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Scorer;
import io.epp.scheduling.api.Trait;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Prefers endpoints that run the request's adapter, then those with room for it, then those about to load it. */
public final class LoraAffinityScorer implements Scorer {
    public static final PluginType<?> TYPE =
            PluginType.withoutParameters("lora-affinity-scorer", LoraAffinityScorer::new);

    @Override
    public Set<Trait> traits() {
        return Set.of(Trait.READS_LORA_METRICS);
    }

    @Override
    public Map<String, Double> input(Cycle cycle, Endpoint endpoint) {
        EngineMetrics.Lora lora = endpoint.freshLora(cycle.now());
        return lora == null
                ? Map.of("adapters", Double.NaN)
                : Map.of(
                        "adapters",
                        (double) lora.running().size() + lora.waiting().size(),
                        "maxAdapters",
                        (double) lora.max());
    }

    @Override
    public void score(Cycle cycle, List<Endpoint> candidates, double[] scores) {
        for (int i = 0; i < scores.length; i++) {
            EngineMetrics.Lora lora = candidates.get(i).freshLora(cycle.now());
            scores[i] =
                    lora == null ? Double.NaN : affinity(lora, cycle.request().model());
        }
    }

    private static double affinity(EngineMetrics.Lora lora, String adapter) {
        if (lora.running().contains(adapter)) {
            return 1;
        }
        if (lora.running().size() + lora.waiting().size() < lora.max()) {
            return 0.8;
        }
        return lora.waiting().contains(adapter) ? 0.6 : 0;
    }
}
