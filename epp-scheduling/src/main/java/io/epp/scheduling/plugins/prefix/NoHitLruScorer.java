package io.epp.scheduling.plugins.prefix;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Scorer;
import io.epp.scheduling.plugins.support.Scores;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** Spreads the prompts that nobody has cached, by giving each to the endpoint that got one longest ago. */
public final class NoHitLruScorer implements Scorer, LeaseObserver {
    public static final PluginType<Parameters> TYPE =
            new PluginType<>("no-hit-lru-scorer", Parameters.class, NoHitLruScorer::new);

    record Parameters(
            @Default("1024") int lruSize,
            @Nullable String prefixMatchInfoProducerName,
            @Nullable String prefixPluginType,
            @Nullable String prefixPluginName) {
        Parameters {
            lruSize = lruSize > 0 ? lruSize : 1024;
        }
    }

    private final int size;
    private final PrefixProducer prefixes;
    private final Set<String> oldestFirst;
    private final Cycle.Key<AtomicBoolean> cold = new Cycle.Key<>(cycle -> new AtomicBoolean());

    private NoHitLruScorer(Parameters parameters, PluginContext context) {
        if (parameters.prefixPluginType() != null || parameters.prefixPluginName() != null) {
            context.warn("prefixPluginType and prefixPluginName have no effect: the index in use is read");
        }
        size = parameters.lruSize();
        prefixes = context.prefixes(parameters.prefixMatchInfoProducerName());
        oldestFirst = context.keep(size, LinkedHashSet::new);
    }

    @Override
    public Map<String, Double> input(Cycle cycle, Endpoint endpoint) {
        return Scores.matchOf(prefixes.match(cycle), endpoint);
    }

    @Override
    public void score(Cycle cycle, List<Endpoint> candidates, double[] scores) {
        PrefixMatch match = prefixes.match(cycle);
        if (candidates.stream().anyMatch(endpoint -> match.matchedBlocks(endpoint) > 0)) {
            Arrays.fill(scores, 0.5);
            return;
        }
        cycle.get(cold).set(true);
        double step = 1.0 / Math.max(1, scores.length - 1);
        int rank = 0;
        Map<String, Integer> used = new HashMap<>();
        for (int i = 0; i < scores.length; i++) {
            String id = candidates.get(i).spec().id();
            if (oldestFirst.contains(id)) {
                used.put(id, i);
            } else {
                scores[i] = 1 - step * rank++;
            }
        }
        for (String id : oldestFirst) {
            Integer candidate = used.get(id);
            if (candidate != null) {
                scores[candidate] = 1 - step * rank++;
            }
        }
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        if (cycle.get(cold).get()) {
            oldestFirst.remove(endpoint.spec().id());
            oldestFirst.add(endpoint.spec().id());
            if (oldestFirst.size() > size) {
                oldestFirst.remove(oldestFirst.iterator().next());
            }
        }
    }
}
