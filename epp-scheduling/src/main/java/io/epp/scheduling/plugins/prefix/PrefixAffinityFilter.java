package io.epp.scheduling.plugins.prefix;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.plugins.latency.PredictedLatencyProducer;
import io.epp.scheduling.plugins.load.InFlightLoadProducer;
import io.epp.scheduling.plugins.support.Require;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Keeps the endpoints that hold most of the prompt, unless waiting for them would cost too much. */
public record PrefixAffinityFilter(
        Parameters parameters,
        PrefixProducer prefixes,
        InFlightLoadProducer load,
        @Nullable PredictedLatencyProducer predictions)
        implements Filter {
    public static final PluginType<Parameters> TYPE = new PluginType<>(
            "prefix-cache-affinity-filter",
            Parameters.class,
            (parameters, context) -> new PrefixAffinityFilter(
                    parameters,
                    context.prefixes(parameters.prefixMatchInfoProducerName()),
                    InFlightLoadProducer.named(parameters.inFlightLoadProducerName(), context),
                    parameters.ttftSource() == TtftSource.LATENCY_PREDICTOR
                                    || parameters.latencyPredictionInfoProducerName() != null
                            ? PredictedLatencyProducer.named(parameters.latencyPredictionInfoProducerName(), context)
                            : null));

    enum TtftSource {
        PREFILL_THROUGHPUT,
        LATENCY_PREDICTOR
    }

    record Parameters(
            @Default("0.8") double affinityThreshold,
            @Default("0") double explorationProbability,
            @Default("18000") double maxTTFTPenaltyMs,
            @Default("prefillThroughput") TtftSource ttftSource,
            @Default("15928") double peakPrefillThroughput,
            @Default("true") boolean preventPinning,
            @Nullable String prefixMatchInfoProducerName,
            @Nullable String inFlightLoadProducerName,
            @Nullable String latencyPredictionInfoProducerName) {
        Parameters {
            Require.between("affinityThreshold", affinityThreshold, -1, 1);
            Require.between("explorationProbability", explorationProbability, 0, 1);
            Require.atLeast("maxTTFTPenaltyMs", maxTTFTPenaltyMs, 0);
            Require.atLeast("peakPrefillThroughput", peakPrefillThroughput, maxTTFTPenaltyMs > 0 ? 1 : 0);
        }
    }

    @Override
    public List<Endpoint> filter(Cycle cycle, List<Endpoint> candidates) {
        if (parameters.affinityThreshold() <= 0 || cycle.random().nextDouble() < parameters.explorationProbability()) {
            return candidates;
        }
        PrefixMatch match = prefixes.match(cycle);
        int minTokens = parameters.preventPinning() ? Prompt.MIN_USEFUL_TOKENS : 1;
        Map<Boolean, List<Endpoint>> bySticky = candidates.stream()
                .collect(Collectors.partitioningBy(endpoint -> match.matchedTokens(endpoint) >= minTokens
                        && (double) match.matchedBlocks(endpoint) / match.totalBlocks()
                                >= parameters.affinityThreshold()));
        List<Endpoint> sticky = bySticky.getOrDefault(true, List.of());
        double penalty =
                shortestWaitMillis(cycle, sticky) - shortestWaitMillis(cycle, bySticky.getOrDefault(false, List.of()));
        return sticky.isEmpty() || (parameters.maxTTFTPenaltyMs() > 0 && penalty > parameters.maxTTFTPenaltyMs())
                ? candidates
                : sticky;
    }

    private double shortestWaitMillis(Cycle cycle, List<Endpoint> endpoints) {
        return endpoints.stream()
                .mapToDouble(endpoint -> predictions != null && predictions.hasPredictions()
                        ? 1000 * predictions.ttftOn(cycle, endpoint)
                        : 1000.0 * (double) load.inFlight(endpoint) / parameters.peakPrefillThroughput())
                .min()
                .orElse(Double.POSITIVE_INFINITY);
    }
}
