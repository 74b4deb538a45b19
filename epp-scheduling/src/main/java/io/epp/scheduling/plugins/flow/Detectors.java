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
                    context.warn("metricsStalenessThreshold has no effect: --metrics-staleness-threshold decides");
                }
                return new Utilization(
                        parameters.queueDepthThreshold(),
                        parameters.kvCacheUtilThreshold(),
                        parameters.headroom(),
                        parameters.stalenessPolicy());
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

    /** An engine's last page stands in for this long after it was asked for. */
    private static final long LAST_PAGE_NANOS = Duration.ofMinutes(1).toNanos();

    /** Without a page, an endpoint is taken to be full at this many of the picker's requests. */
    private static final double USUAL_CONCURRENCY = 100;

    enum Staleness {
        SATURATED,
        IGNORE
    }

    record Thresholds(
            @Default("5") int queueDepthThreshold,
            @Default("0.8") double kvCacheUtilThreshold,
            @Nullable Duration metricsStalenessThreshold,
            @Nullable Staleness stalenessPolicy,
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
            @Default("false") boolean failOpen,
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
        var detector = new Utilization(odds.queueDepthThreshold(), odds.kvCacheUtilThreshold(), 0, null);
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

    /** The mean of the known loads, among those that decode or among those that prefill, whichever is fuller. */
    private static double meanOfFullerStage(
            List<Endpoint> endpoints, ToDoubleFunction<Endpoint> load, ToDoubleFunction<Endpoint> whereNoneIsKnown) {
        double fullest = endpoints.isEmpty() ? 1 : 0;
        for (MaxSaturation.Part stage : MaxSaturation.Part.values()) {
            double mean = meanOf(endpoints, stage, load);
            mean = Double.isNaN(mean) ? meanOf(endpoints, stage, whereNoneIsKnown) : mean;
            fullest = mean > fullest ? mean : fullest;
        }
        return fullest;
    }

    private static double meanOf(List<Endpoint> endpoints, MaxSaturation.Part stage, ToDoubleFunction<Endpoint> load) {
        double sum = 0;
        int count = 0;
        for (Endpoint endpoint : endpoints) {
            double value = stage.has(endpoint) ? load.applyAsDouble(endpoint) : Double.NaN;
            if (!Double.isNaN(value)) {
                sum += value;
                count++;
            }
        }
        return sum / count;
    }

    private record Utilization(
            int queueDepth,
            double kvUsage,
            double headroom,
            @Nullable Staleness staleness) implements SaturationDetector, Filter {
        @Override
        public double saturation(List<Endpoint> endpoints, long now, boolean reserving) {
            return meanOfFullerStage(
                    endpoints,
                    endpoint -> {
                        double load = load(endpoint, now, reserving);
                        if (!Double.isNaN(load) || staleness == Staleness.IGNORE) {
                            return load;
                        }
                        return staleness == Staleness.SATURATED ? 1 : guess(endpoint, now);
                    },
                    endpoint -> guess(endpoint, now));
        }

        /** The last page does not count for good, or a pool whose pages broke while it was full would never take another request. */
        private double guess(Endpoint endpoint, long now) {
            double last = now - endpoint.scrapedAt() < LAST_PAGE_NANOS ? loadOf(endpoint.lastMetrics(), 0) : Double.NaN;
            return Math.max(Double.isNaN(last) ? 0 : last, endpoint.inFlight() / USUAL_CONCURRENCY);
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
            return loadOf(endpoint.freshMetrics(now), reserving ? endpoint.addedSinceScrape() : 0);
        }

        private double loadOf(EngineMetrics metrics, int added) {
            double queue = (metrics.waiting() + added) / queueDepth;
            double cache = metrics.kvUsage() / kvUsage;
            return Double.isNaN(queue) ? cache : Double.isNaN(cache) ? queue : Math.max(queue, cache);
        }
    }

    private record Concurrency(Caps caps, @Nullable InFlightLoadProducer tokens) implements SaturationDetector, Filter {
        @Override
        public double saturation(List<Endpoint> endpoints, long now, boolean reserving) {
            return meanOfFullerStage(endpoints, endpoint -> load(endpoint, 1), endpoint -> 0);
        }

        @Override
        public List<Endpoint> filter(Cycle cycle, List<Endpoint> candidates) {
            return Filters.keeping(candidates, endpoint -> load(endpoint, 1 + caps.headroom()) < 1, caps.failOpen());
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
