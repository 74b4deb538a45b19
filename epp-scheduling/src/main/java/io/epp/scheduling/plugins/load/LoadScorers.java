package io.epp.scheduling.plugins.load;

import io.epp.datastore.Endpoint;
import io.epp.datastore.Signal;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Scorer;
import io.epp.scheduling.plugins.support.Require;
import io.epp.scheduling.plugins.support.Scores;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** The scorers that read one measure of load. */
public final class LoadScorers {
    private static final int DEFAULT_TOKENS = 4_194_304;
    private static final int DEFAULT_QUEUE = 128;

    public static final List<PluginType<?>> TYPES = List.of(
            PluginType.withoutParameters(
                    "queue-scorer", () -> onSignal(Signal.WAITING, Scores.lowestBest(scraped(Signal.WAITING)))),
            PluginType.withoutParameters(
                    "running-requests-size-scorer",
                    () -> onSignal(Signal.RUNNING, Scores.lowestBest(scraped(Signal.RUNNING)))),
            PluginType.withoutParameters(
                    "kv-cache-utilization-scorer",
                    () -> onSignal(
                            Signal.KV_USAGE,
                            Scores.each((cycle, endpoint) ->
                                    1 - endpoint.freshMetrics(cycle.now()).kvUsage()))),
            new PluginType<>(
                    "load-aware-scorer",
                    LoadAware.class,
                    (parameters, context) -> onSignal(Signal.WAITING, loadAware(parameters))),
            new PluginType<>("active-request-scorer", Active.class, LoadScorers::activeRequests),
            new PluginType<>("token-load-scorer", TokenLoad.class, LoadScorers::tokenLoad));

    record LoadAware(@Default("128") int threshold) {
        LoadAware {
            threshold = threshold > 0 ? threshold : DEFAULT_QUEUE;
        }
    }

    record Active(
            @Default("0") int idleThreshold,
            @Default("1") double maxBusyScore,
            @Nullable String requestTimeout,
            @Nullable String inFlightLoadProducerName) {
        Active {
            idleThreshold = Math.max(0, idleThreshold);
            Require.between("maxBusyScore", maxBusyScore, 0, 1);
        }
    }

    record TokenLoad(
            @Default("4194304") long queueThresholdTokens,
            @Nullable String inFlightLoadProducerName) {
        TokenLoad {
            queueThresholdTokens = queueThresholdTokens > 0 ? queueThresholdTokens : DEFAULT_TOKENS;
        }
    }

    private LoadScorers() {}

    private static Scores.Rule scraped(Signal signal) {
        return (cycle, endpoint) -> endpoint.freshMetrics(cycle.now()).value(signal);
    }

    private static Scorer onSignal(Signal signal, Scorer scorer) {
        return Scores.reading(signal.name().toLowerCase(Locale.ROOT), scraped(signal), scorer);
    }

    private static Scorer loadAware(LoadAware parameters) {
        return Scores.each((cycle, endpoint) ->
                0.5 * (1 - Math.min(1, endpoint.freshMetrics(cycle.now()).waiting() / parameters.threshold())));
    }

    private static Scorer activeRequests(Active parameters, PluginContext context) {
        if (parameters.requestTimeout() != null) {
            context.warn("requestTimeout has no effect: a request counts until it ends");
        }
        InFlightLoadProducer.acceptForCounts(parameters.inFlightLoadProducerName(), context);
        return Scores.reading("inFlight", (cycle, endpoint) -> endpoint.inFlight(), (cycle, candidates, scores) -> {
            double max = candidates.stream().mapToInt(Endpoint::inFlight).max().orElseThrow();
            Arrays.setAll(scores, i -> {
                int count = candidates.get(i).inFlight();
                return count <= parameters.idleThreshold() ? 1 : parameters.maxBusyScore() * (max - count) / max;
            });
        });
    }

    private static Scorer tokenLoad(TokenLoad parameters, PluginContext context) {
        InFlightLoadProducer load = InFlightLoadProducer.named(parameters.inFlightLoadProducerName(), context);
        Scores.Rule tokens = (cycle, endpoint) -> (double) (load.inFlight(endpoint) + load.cost(cycle, endpoint));
        return Scores.reading(
                "tokensWithThisRequest",
                tokens,
                Scores.each((cycle, endpoint) ->
                        1 - tokens.of(cycle, endpoint) / (double) parameters.queueThresholdTokens()));
    }
}
