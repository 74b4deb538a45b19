package io.epp.scheduling.plugins.picker;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Picker;
import io.epp.scheduling.api.PluginType;
import java.util.List;
import java.util.function.IntBinaryOperator;

/** Picks the highest totals. Ties go to the endpoint with the fewest requests in flight, because scraped scores change only with the next scrape. */
public final class MaxScorePicker implements Picker {
    public static final PluginType<Parameters> TYPE = new PluginType<>(
            "max-score-picker", Parameters.class, (parameters, context) -> new MaxScorePicker(parameters));

    enum TieBreak {
        LEAST_IN_FLIGHT,
        RANDOM
    }

    record Parameters(
            @Default("1") int maxNumOfEndpoints,
            @Default("least-in-flight") TieBreak tieBreak) {}

    private final Parameters parameters;

    private MaxScorePicker(Parameters parameters) {
        this.parameters = parameters;
    }

    @Override
    public List<Endpoint> pick(Cycle cycle, List<Endpoint> candidates, double[] totals) {
        IntBinaryOperator compare = (a, b) -> {
            int byTotal = Double.compare(totals[a], totals[b]);
            return byTotal != 0 || parameters.tieBreak() == TieBreak.RANDOM
                    ? byTotal
                    : Integer.compare(
                            candidates.get(b).inFlight(), candidates.get(a).inFlight());
        };
        return Ranking.best(candidates, parameters.maxNumOfEndpoints(), compare, cycle.random());
    }

    @Override
    public String tieBreak(List<Endpoint> candidates, double[] totals, int picked) {
        int load = candidates.get(picked).inFlight();
        boolean beatBusier = false;
        boolean wonDraw = false;
        for (int i = 0; i < totals.length; i++) {
            if (i != picked && totals[i] == totals[picked]) {
                boolean isBusier = parameters.tieBreak() == TieBreak.LEAST_IN_FLIGHT
                        && candidates.get(i).inFlight() > load;
                beatBusier |= isBusier;
                wonDraw |= !isBusier;
            }
        }
        if (beatBusier) {
            return wonDraw
                    ? "it was drawn at random from those with the fewest requests in flight"
                    : "it had the fewest requests in flight";
        }
        return wonDraw ? Ranking.BY_DRAW : "";
    }
}
