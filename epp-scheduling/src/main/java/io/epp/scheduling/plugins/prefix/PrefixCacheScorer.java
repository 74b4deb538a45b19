package io.epp.scheduling.plugins.prefix;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Scorer;
import io.epp.scheduling.plugins.load.Loads;
import io.epp.scheduling.plugins.support.Require;
import io.epp.scheduling.plugins.support.Scores;
import java.util.List;
import java.util.Map;

/**
 * Scores the share of the prompt that an endpoint has cached. A share says nothing of the work saved, so on its own it
 * pins a trivial repeat, or a whole burst, to one endpoint; {@code preventPinning} withholds the credit in both cases.
 */
public final class PrefixCacheScorer implements Scorer {
    public static final PluginType<Parameters> TYPE = new PluginType<>(
            "prefix-cache-scorer",
            Parameters.class,
            (parameters, context) -> new PrefixCacheScorer(
                    parameters, context.require(parameters.prefixMatchInfoProducerName(), PrefixProducer.class)));

    record Parameters(
            @Default(PrefixProducer.DEFAULT) String prefixMatchInfoProducerName,
            @Default("0") double matchLengthWeight,
            @Default("8192") int matchLengthScaleTokens,
            @Default("true") boolean preventPinning) {
        Parameters {
            Require.between("matchLengthWeight", matchLengthWeight, 0, 1);
            Require.atLeast("matchLengthScaleTokens", matchLengthScaleTokens, 1);
        }
    }

    private final Parameters parameters;
    private final PrefixProducer producer;

    private PrefixCacheScorer(Parameters parameters, PrefixProducer producer) {
        this.parameters = parameters;
        this.producer = producer;
    }

    @Override
    public Map<String, Double> input(Cycle cycle, Endpoint endpoint) {
        return Scores.matchOf(producer.match(cycle), endpoint);
    }

    @Override
    public void score(Cycle cycle, List<Endpoint> candidates, double[] scores) {
        PrefixMatch match = producer.match(cycle);
        int minTokens = parameters.preventPinning() ? Prompt.MIN_USEFUL_TOKENS : 1;
        double deviations = parameters.preventPinning() ? Loads.USUAL_DEVIATIONS : Double.POSITIVE_INFINITY;
        var loads = new Loads(cycle, candidates);
        double lengthWeight = parameters.matchLengthWeight();
        for (int i = 0; i < scores.length; i++) {
            Endpoint candidate = candidates.get(i);
            int tokens = match.matchedTokens(candidate);
            if (tokens < minTokens || loads.isPastBound(i, deviations)) {
                scores[i] = 0;
            } else {
                double share = (double) match.matchedBlocks(candidate) / match.totalBlocks();
                double length = Math.min(1, (double) tokens / parameters.matchLengthScaleTokens());
                scores[i] = (1 - lengthWeight) * share + lengthWeight * length * length;
            }
        }
    }
}
