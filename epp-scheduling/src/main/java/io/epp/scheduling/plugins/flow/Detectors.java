package io.epp.scheduling.plugins.flow;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics;
import io.epp.scheduling.api.Admitter;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.SaturationDetector;
import io.epp.scheduling.plugins.load.InFlightLoadProducer;
import io.epp.scheduling.plugins.profile.Roles;
import io.epp.scheduling.plugins.support.Filters;
import io.epp.scheduling.plugins.support.Require;
import java.time.Duration;
import java.util.List;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/** The two saturation detectors, each also a filter, and the admitter that sheds early. */
public final class Detectors {
    public static final PluginType<?> UTILIZATION =
            new PluginType<>("utilization-detector", Thresholds.class, (parameters, context) -> {
                if (parameters.metricsStalenessThreshold() != null) {
                    context.warn(
                            "metricsStalenessThreshold has no effect: --metrics-staleness-threshold decides, and a stale endpoint is left out");
                }
                return new Utilization(
                        parameters.queueDepthThreshold(), parameters.kvCacheUtilThreshold(), parameters.headroom());
            });
    public static final PluginType<?> CONCURRENCY = new PluginType<>(
            "concurrency-detector",
            Caps.class,
            (caps, context) -> new Concurrency(
                    caps,
                    caps.concurrencyMode() == Mode.REQUESTS
                            ? null
                            : InFlightLoadProducer.named(caps.inFlightLoadProducerName(), context)));
    public static final PluginType<?> PROBABILISTIC =
            new PluginType<>("probabilistic-admitter", Odds.class, (odds, context) -> shedding(odds));

    record Thresholds(
            @Default("5") int queueDepthThreshold,
            @Default("0.8") double kvCacheUtilThreshold,
            @Nullable Duration metricsStalenessThreshold,
            @Default("0") double headroom) {
        Thresholds {
            requireThresholds(queueDepthThreshold, kvCacheUtilThreshold);
            Require.atLeast("headroom", headroom, 0);
        }
    }

    enum Mode {
        REQUESTS,
        TOKENS,
        HYBRID
    }

    record Caps(
            @Default("requests") Mode concurrencyMode,
            @Default("100") long maxConcurrency,
            @Default("1000000") long maxTokenConcurrency,
            @Default("0") double headroom,
            @Nullable String inFlightLoadProducerName) {
        Caps {
            Require.atLeast("maxConcurrency", (double) maxConcurrency, 1);
            Require.atLeast("maxTokenConcurrency", (double) maxTokenConcurrency, 1);
            Require.atLeast("headroom", headroom, 0);
        }
    }

    record Odds(
            @Default("5") int queueDepthThreshold,
            @Default("0.8") double kvCacheUtilThreshold,
            @Default("5") double power,
            @Default("300") double k) {
        Odds {
            requireThresholds(queueDepthThreshold, kvCacheUtilThreshold);
            Require.atLeast("power", power, 0);
            Require.atLeast("k", k, 0);
        }
    }

    private Detectors() {}

    private static void requireThresholds(int queueDepth, double kvUsage) {
        Require.atLeast("queueDepthThreshold", queueDepth, 1);
        Require.between("kvCacheUtilThreshold", kvUsage, 0.001, 1);
    }

    private static Admitter shedding(Odds odds) {
        var detector = new Utilization(odds.queueDepthThreshold(), odds.kvCacheUtilThreshold(), 0);
        return cycle -> {
            if (cycle.request().priority() < 0) {
                double saturation = detector.saturation(cycle.servingEndpoints(), cycle.now(), false);
                if (cycle.random().nextDouble() < odds.k() * Math.pow(saturation, odds.power())) {
                    throw new Refusal(
                            Refusal.Kind.OVERLOADED, "the pool is busy, and a request of negative priority is shed");
                }
            }
        };
    }

    /** The mean of the known loads, among those that decode or among the rest, whichever is fuller. */
    private static double meanOfFullerStage(List<Endpoint> endpoints, ToDoubleFunction<Endpoint> load) {
        double[] sums = new double[2];
        int[] counts = new int[2];
        for (Endpoint endpoint : endpoints) {
            double value = load.applyAsDouble(endpoint);
            if (!Double.isNaN(value)) {
                int stage = Roles.decodes(endpoint) ? 0 : 1;
                sums[stage] += value;
                counts[stage]++;
            }
        }
        return endpoints.isEmpty() ? 1 : Math.max(sums[0] / Math.max(1, counts[0]), sums[1] / Math.max(1, counts[1]));
    }

    private record Utilization(int queueDepth, double kvUsage, double headroom) implements SaturationDetector, Filter {
        @Override
        public double saturation(List<Endpoint> endpoints, long now, boolean reserving) {
            return meanOfFullerStage(endpoints, endpoint -> load(endpoint, now, reserving));
        }

        @Override
        public List<Endpoint> filter(Cycle cycle, List<Endpoint> candidates) {
            return Filters.keeping(candidates, endpoint -> load(endpoint, cycle.now(), false) < 1 + headroom, true);
        }

        /** NaN if neither signal is fresh. */
        private double load(Endpoint endpoint, long now, boolean reserving) {
            if (reserving
                    && endpoint.scrapeNote() == null
                    && endpoint.lastMetrics().equals(EngineMetrics.UNKNOWN)) {
                // The endpoint has not been scraped yet. Counting its requests keeps the whole queue from being sent to
                // it.
                return (double) endpoint.inFlight() / queueDepth;
            }
            EngineMetrics metrics = endpoint.freshMetrics(now);
            double queue = (metrics.waiting() + (reserving ? endpoint.addedSinceScrape() : 0)) / queueDepth;
            double cache = metrics.kvUsage() / kvUsage;
            return Double.isNaN(queue) ? cache : Double.isNaN(cache) ? queue : Math.max(queue, cache);
        }
    }

    private record Concurrency(Caps caps, @Nullable InFlightLoadProducer tokens) implements SaturationDetector, Filter {
        @Override
        public double saturation(List<Endpoint> endpoints, long now, boolean reserving) {
            return meanOfFullerStage(endpoints, endpoint -> load(endpoint, 1));
        }

        @Override
        public List<Endpoint> filter(Cycle cycle, List<Endpoint> candidates) {
            return Filters.keeping(candidates, endpoint -> load(endpoint, 1 + caps.headroom()) < 1, false);
        }

        private double load(Endpoint endpoint, double stretch) {
            double byRequests = endpoint.inFlight() / Math.floor((double) caps.maxConcurrency() * stretch);
            if (tokens == null) {
                return byRequests;
            }
            double byTokens =
                    (double) tokens.inFlight(endpoint) / Math.floor((double) caps.maxTokenConcurrency() * stretch);
            return caps.concurrencyMode() == Mode.TOKENS ? byTokens : Math.max(byRequests, byTokens);
        }
    }
}
