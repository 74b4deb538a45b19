package io.epp.scheduling.plugins.latency;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics;
import io.epp.scheduling.api.Admitter;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.plugins.support.Filters;
import io.epp.scheduling.plugins.support.Require;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** llm-d's filter and admitter on predicted headroom. */
public final class HeadroomPlugins {
    /** Below this KV usage an engine has room, whatever is predicted. */
    private static final double COLD_KV_USAGE = 0.02;

    public static final List<PluginType<?>> TYPES = List.of(
            new PluginType<>(
                    "slo-headroom-tier-filter",
                    Tiers.class,
                    (tiers, context) -> tierFilter(
                            tiers.epsilonExploreNeg(),
                            PredictedLatencyProducer.named(tiers.latencyPredictionInfoProducerName(), context))),
            new PluginType<>(
                    "latency-slo-admitter",
                    Source.class,
                    (source, context) -> admitter(
                            PredictedLatencyProducer.named(source.latencyPredictionInfoProducerName(), context))));

    record Tiers(
            @Default("0.01") double epsilonExploreNeg,
            @Nullable String latencyPredictionInfoProducerName) {
        Tiers {
            Require.between("epsilonExploreNeg", epsilonExploreNeg, 0, 1);
        }
    }

    record Source(@Nullable String latencyPredictionInfoProducerName) {}

    private HeadroomPlugins() {}

    /** Keeps the endpoints that are predicted to meet the targets, or now and then the others, so that those are learnt from too. */
    static Filter tierFilter(double exploration, PredictedLatencyProducer predictions) {
        return (cycle, candidates) -> {
            if (!predictions.hasPredictions()) {
                return candidates;
            }
            boolean keepsMet = cycle.random().nextDouble() >= exploration;
            return Filters.keeping(
                    candidates,
                    endpoint -> predictions.headroomOn(cycle, endpoint).isMet() == keepsMet,
                    true);
        };
    }

    private static Admitter admitter(PredictedLatencyProducer predictions) {
        return cycle -> {
            if (cycle.request().priority() < 0
                    && predictions.hasTarget(cycle)
                    && predictions.hasPredictions()
                    && cycle.servingEndpoints().stream()
                            .filter(endpoint -> !endpoint.health().isFailing())
                            .noneMatch(endpoint -> hasRoom(cycle, endpoint, predictions))) {
                throw new Refusal(
                        Refusal.Kind.OVERLOADED,
                        "no endpoint is predicted to meet the targets, and a request of negative priority is shed");
            }
        };
    }

    private static boolean hasRoom(Cycle cycle, Endpoint endpoint, PredictedLatencyProducer predictions) {
        EngineMetrics page = endpoint.freshMetrics(cycle.now());
        return page.running() == 0
                || page.kvUsage() < COLD_KV_USAGE
                || predictions.headroomOn(cycle, endpoint).isMet();
    }
}
