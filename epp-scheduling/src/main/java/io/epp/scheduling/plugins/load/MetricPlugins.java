package io.epp.scheduling.plugins.load;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Scorer;
import io.epp.scheduling.plugins.settings.Dcgm;
import io.epp.scheduling.plugins.settings.ScrapePlugins;
import io.epp.scheduling.plugins.support.Filters;
import io.epp.scheduling.plugins.support.Scores;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The plugins that compare a metric of the user's choice. */
public final class MetricPlugins {
    private static final Pattern PRODUCER_SUFFIX = Pattern.compile("/[^/]*$");
    public static final List<PluginType<?>> TYPES = List.of(
            new PluginType<>("endpoint-attribute-scorer", Scoring.class, MetricPlugins::scorer),
            new PluginType<>("endpoint-attribute-filter", Filtering.class, MetricPlugins::filter),
            new PluginType<>("utilization-filter", Caps.class, MetricPlugins::capped));

    enum Direction {
        LINEAR_HIGHER_IS_BETTER,
        LINEAR_LOWER_IS_BETTER
    }

    record Range(double min, double max) {
        Range {
            if (max <= min) {
                throw new IllegalArgumentException("max must be above min");
            }
        }
    }

    record Normalization(
            @Nullable Range fixedRange, @Nullable Object adaptiveRange) {
        Normalization {
            if (fixedRange != null && adaptiveRange != null) {
                throw new IllegalArgumentException("takes a fixedRange or an adaptiveRange, not both");
            }
        }
    }

    record Linear(Direction type, Normalization normalization) {}

    record Scoring(String attributeKey, @Nullable String producer, Linear algorithm) {}

    enum Operator {
        LESS_THAN,
        LESS_THAN_OR_EQUAL,
        GREATER_THAN,
        GREATER_THAN_OR_EQUAL,
        EQUAL,
        NOT_EQUAL
    }

    record Threshold(Operator operator, double value) {
        boolean holds(double actual) {
            return switch (operator) {
                case LESS_THAN -> actual < value;
                case LESS_THAN_OR_EQUAL -> actual <= value;
                case GREATER_THAN -> actual > value;
                case GREATER_THAN_OR_EQUAL -> actual >= value;
                case EQUAL -> actual == value;
                case NOT_EQUAL -> actual != value;
            };
        }
    }

    enum Kind {
        THRESHOLD
    }

    record Comparison(Kind type, Threshold threshold) {}

    enum OnMissing {
        PASS,
        FAIL
    }

    record Filtering(
            String attribute,
            @Nullable String producer,
            @Default("Pass") OnMissing onMissing,
            @Default("false") boolean fallbackOnEmpty,
            Comparison algorithm) {}

    enum Metric {
        ACTIVE_REQUESTS,
        RUNNING_REQUESTS,
        WAITING_QUEUE,
        KV_CACHE_UTILIZATION
    }

    record Condition(Metric metric, double maxValue) {
        boolean isExceeded(Endpoint endpoint, long now) {
            EngineMetrics scraped = endpoint.freshMetrics(now);
            return maxValue
                    < switch (metric) {
                        case ACTIVE_REQUESTS -> endpoint.inFlight();
                        case RUNNING_REQUESTS -> scraped.running();
                        case WAITING_QUEUE -> scraped.waiting();
                        case KV_CACHE_UTILIZATION -> scraped.kvUsage();
                    };
        }
    }

    record Caps(
            List<Condition> conditions,
            @Default("false") boolean fallbackOnEmpty,
            @Nullable String inFlightLoadProducerName) {
        Caps {
            if (conditions.isEmpty()) {
                throw new IllegalArgumentException("conditions must have at least one entry");
            }
        }
    }

    private MetricPlugins() {}

    private static Filter capped(Caps caps, PluginContext context) {
        InFlightLoadProducer.acceptForCounts(caps.inFlightLoadProducerName(), context);
        return (cycle, candidates) -> Filters.keeping(
                candidates,
                endpoint -> caps.conditions().stream().noneMatch(cap -> cap.isExceeded(endpoint, cycle.now())),
                caps.fallbackOnEmpty());
    }

    private static Scorer scorer(Scoring parameters, PluginContext context) {
        Scores.Rule value = attribute(parameters.attributeKey(), context);
        boolean lowerIsBetter = parameters.algorithm().type() == Direction.LINEAR_LOWER_IS_BETTER;
        Range range = parameters.algorithm().normalization().fixedRange();
        Scorer scaled = range == null
                ? Scores.lowestBest((cycle, endpoint) -> (lowerIsBetter ? 1 : -1) * value.of(cycle, endpoint))
                : Scores.each((cycle, endpoint) -> {
                    double share = (value.of(cycle, endpoint) - range.min()) / (range.max() - range.min());
                    return lowerIsBetter ? 1 - share : share;
                });
        return Scores.reading(parameters.attributeKey(), value, (cycle, candidates, scores) -> {
            scaled.score(cycle, candidates, scores);
            Arrays.setAll(scores, i -> Double.isNaN(scores[i]) ? 0 : scores[i]);
        });
    }

    private static Filter filter(Filtering parameters, PluginContext context) {
        Scores.Rule attribute = attribute(parameters.attribute(), context);
        return (cycle, candidates) -> Filters.keeping(
                candidates,
                endpoint -> {
                    double value = attribute.of(cycle, endpoint);
                    return Double.isNaN(value)
                            ? parameters.onMissing() == OnMissing.PASS
                            : parameters.algorithm().threshold().holds(value);
                },
                parameters.fallbackOnEmpty());
    }

    /** A key may end in a slash and its producer's name. A config has one extractor, so that name is ignored. */
    private static Scores.Rule attribute(String written, PluginContext context) {
        Optional<String> dcgm = context.firstOf(Dcgm.EXTRACTOR.name());
        if (dcgm.isPresent()
                && PRODUCER_SUFFIX.matcher(written).replaceFirst("").equals(Dcgm.ATTRIBUTE)) {
            Map<Endpoint, Double> utilization =
                    context.require(dcgm.get(), Dcgm.Readings.class).utilization();
            return (cycle, endpoint) -> utilization.getOrDefault(endpoint, Double.NaN);
        }
        Set<String> declared = context.firstOf(ScrapePlugins.EXTRACTOR.name())
                .map(name -> context.require(name, ScrapePlugins.Extractor.class)
                        .customMetrics()
                        .keySet())
                .orElse(Set.of());
        String key = declared.contains(written)
                ? written
                : PRODUCER_SUFFIX.matcher(written).replaceFirst("");
        if (!declared.contains(key)) {
            context.warn("no endpoint will have \"" + written
                    + "\": no customMetrics entry of a core-metrics-extractor has that attributeKey");
        }
        return (cycle, endpoint) -> endpoint.freshMetrics(cycle.now()).custom().getOrDefault(key, Double.NaN);
    }
}
