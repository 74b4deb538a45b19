package io.epp.scheduling.plugins.cost;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.plugins.load.Loads;
import io.epp.scheduling.plugins.support.Require;
import java.util.ArrayList;
import java.util.List;

/** Drops endpoints that hold far more requests than the rest, whatever they have cached. Always keeps one. */
public final class LoadBoundFilter implements Filter {
    public static final PluginType<Parameters> TYPE = new PluginType<>(
            "load-bound-filter", Parameters.class, (parameters, context) -> new LoadBoundFilter(parameters));

    record Parameters(@Default("3") double deviations) {
        Parameters {
            Require.atLeast("deviations", deviations, 0.01);
        }
    }

    private final double deviations;

    private LoadBoundFilter(Parameters parameters) {
        deviations = parameters.deviations();
    }

    @Override
    public List<Endpoint> filter(Cycle cycle, List<Endpoint> candidates) {
        var loads = new Loads(cycle, candidates);
        List<Endpoint> kept = new ArrayList<>(candidates.size());
        for (int i = 0; i < candidates.size(); i++) {
            if (!loads.isPastBound(i, deviations)) {
                kept.add(candidates.get(i));
            }
        }
        return kept;
    }
}
