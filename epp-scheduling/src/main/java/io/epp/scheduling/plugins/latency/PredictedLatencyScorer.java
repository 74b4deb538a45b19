package io.epp.scheduling.plugins.latency;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.LatencyPredictor;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Scorer;
import io.epp.scheduling.api.Trait;
import io.epp.scheduling.plugins.load.Loads;
import io.epp.scheduling.plugins.support.Require;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The forerunner of llm-d's latency plugins, in one: it narrows by headroom, then by prefix, and scores what is left. */
public final class PredictedLatencyScorer implements Scorer, LatencyPredictor {
    public static final PluginType<Parameters> TYPE =
            new PluginType<>("predicted-latency-scorer", Parameters.class, PredictedLatencyScorer::new);

    record Parameters(
            @Default("true") boolean streamingMode,
            @Default("1") double sloBufferFactor,
            @Default("0.8") double headroomTTFTWeight,
            @Default("0.2") double headroomTPOTWeight,
            @Default("least") LatencyScorer.Strategy headroomSelectionStrategy,
            @Default("1") double compositeKVWeight,
            @Default("1") double compositeQueueWeight,
            @Default("1") double compositePrefixWeight,
            @Default("0.8") double affinityGateTau,
            @Default("0.01") double epsilonExploreSticky,
            @Default("0.01") double epsilonExploreNeg,
            @Nullable Duration contextTTL,
            @Nullable Double samplingMean,
            @Nullable Integer maxSampledTokens) {
        Parameters {
            Require.between("affinityGateTau", affinityGateTau, 0, 1);
            Require.between("epsilonExploreSticky", epsilonExploreSticky, 0, 1);
            Require.between("epsilonExploreNeg", epsilonExploreNeg, 0, 1);
        }
    }

    private final Parameters parameters;
    private final PredictedLatencyProducer predictions;
    private final PrefixProducer prefixes;
    private final Filter tiers;
    private final LatencyScorer scorer;

    private PredictedLatencyScorer(Parameters given, PluginContext context) {
        parameters = given;
        predictions = new PredictedLatencyProducer(
                new PredictedLatencyProducer.Parameters(
                        given.streamingMode(),
                        given.sloBufferFactor(),
                        true,
                        EndpointSpec.ROLE_LABEL,
                        given.contextTTL(),
                        given.samplingMean(),
                        given.maxSampledTokens(),
                        null),
                context);
        prefixes = context.prefixes(null);
        tiers = HeadroomPlugins.tierFilter(given.epsilonExploreNeg(), predictions);
        scorer = new LatencyScorer(
                new LatencyScorer.Parameters(
                        given.headroomTTFTWeight(),
                        given.headroomTPOTWeight(),
                        given.headroomSelectionStrategy(),
                        given.compositeKVWeight(),
                        given.compositeQueueWeight(),
                        given.compositePrefixWeight(),
                        null,
                        null),
                predictions,
                prefixes);
    }

    @Override
    public Set<Trait> traits() {
        return predictions.traits();
    }

    @Override
    public Latency predict(Cycle cycle, Endpoint prefill, Endpoint decode) {
        return predictions.predict(cycle, prefill, decode);
    }

    @Override
    public Map<String, Double> input(Cycle cycle, Endpoint endpoint) {
        return scorer.input(cycle, endpoint);
    }

    @Override
    public void score(Cycle cycle, List<Endpoint> candidates, double[] scores) {
        List<Endpoint> kept = sticky(cycle, tiers.filter(cycle, candidates));
        double[] ofKept = new double[kept.size()];
        scorer.score(cycle, kept, ofKept);
        for (int i = 0, next = 0; next < kept.size(); i++) {
            scores[i] = candidates.get(i).equals(kept.get(next)) ? ofKept[next++] : 0;
        }
    }

    /** As everywhere in epp, an endpoint past the load bound loses its credit, so that a popular prefix cannot pin traffic. */
    private List<Endpoint> sticky(Cycle cycle, List<Endpoint> candidates) {
        PrefixMatch match = prefixes.match(cycle);
        var loads = new Loads(cycle, candidates);
        List<Endpoint> sticky = IntStream.range(0, candidates.size())
                .filter(i -> !loads.isPastBound(i, Loads.USUAL_DEVIATIONS))
                .mapToObj(candidates::get)
                .filter(endpoint -> match.matchedTokens(endpoint) >= Prompt.MIN_USEFUL_TOKENS
                        && match.matchedBlocks(endpoint) >= parameters.affinityGateTau() * match.totalBlocks())
                .toList();
        return sticky.isEmpty() || cycle.random().nextDouble() < parameters.epsilonExploreSticky()
                ? candidates
                : sticky;
    }
}
