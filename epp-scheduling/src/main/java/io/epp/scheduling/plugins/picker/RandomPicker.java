package io.epp.scheduling.plugins.picker;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Picker;
import io.epp.scheduling.api.PluginType;
import java.util.List;

/** Draws without replacement: uniformly, or in proportion to the totals, with those of 0 or less last. */
public final class RandomPicker implements Picker {
    public static final PluginType<Parameters> UNIFORM = type("random-picker", false);
    public static final PluginType<Parameters> WEIGHTED = type("weighted-random-picker", true);

    record Parameters(@Default("1") int maxNumOfEndpoints) {}

    private final int count;
    private final boolean weighted;

    private RandomPicker(int count, boolean weighted) {
        this.count = count;
        this.weighted = weighted;
    }

    private static PluginType<Parameters> type(String name, boolean weighted) {
        return new PluginType<>(
                name,
                Parameters.class,
                (parameters, context) -> new RandomPicker(parameters.maxNumOfEndpoints(), weighted));
    }

    @Override
    public List<Endpoint> pick(Cycle cycle, List<Endpoint> candidates, double[] totals) {
        // A race of exponential clocks, each as fast as its total, is won in proportion to the totals.
        double[] finish = new double[totals.length];
        for (int i = 0; weighted && i < finish.length; i++) {
            finish[i] = totals[i] > 0 ? cycle.random().nextExponential() / totals[i] : Double.POSITIVE_INFINITY;
        }
        return Ranking.best(candidates, count, (a, b) -> Double.compare(finish[b], finish[a]), cycle.random());
    }

    @Override
    public String tieBreak(List<Endpoint> candidates, double[] totals, int picked) {
        return Ranking.BY_DRAW;
    }
}
