package io.epp.scheduling.plugins.affinity;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Scorer;
import io.epp.scheduling.api.Trait;
import io.epp.scheduling.plugins.support.Filters;
import io.epp.scheduling.plugins.support.Scores;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The plugins that read a pod's labels. */
public final class LabelPlugins {
    public static final List<PluginType<?>> TYPES = List.of(
            new PluginType<>(
                    "by-label",
                    ByLabel.class,
                    (rule, context) -> Filters.declaring(Trait.FILTERS_BY_ROLE, Filters.byLabels(rule::matches))),
            new PluginType<>(
                    "label-selector-filter",
                    Selector.class,
                    (rule, context) -> Filters.declaring(Trait.FILTERS_BY_ROLE, Filters.byLabels(rule::matches))),
            new PluginType<>(
                    "header-label-affinity-scorer",
                    HeaderLabel.class,
                    (rule, context) -> Scores.reading(
                            "hasLabel",
                            (cycle, endpoint) -> labelOf(endpoint, rule.labelKey()) == null ? Double.NaN : 1,
                            Scores.each(rule::score))),
            new PluginType<>("context-length-aware", ContextLength.class, (rule, context) -> rule));

    private static final Pattern RANGE = Pattern.compile("\\s*(\\d{1,18})\\s*-\\s*(\\d{1,18})\\s*");

    record ByLabel(
            String label,
            List<String> validValues,
            @Default("false") boolean allowsNoLabel) {
        ByLabel {
            if (validValues.isEmpty() && !allowsNoLabel) {
                throw new IllegalArgumentException(
                        "validValues is empty and allowsNoLabel is false, so nothing would pass");
            }
        }

        boolean matches(Endpoint endpoint) {
            String value = labelOf(endpoint, label);
            return value == null ? allowsNoLabel : validValues.contains(value);
        }
    }

    enum Operator {
        IN,
        NOT_IN,
        EXISTS,
        DOES_NOT_EXIST
    }

    record Expression(String key, Operator operator, List<String> values) {
        Expression {
            if (values.isEmpty() == (operator == Operator.IN || operator == Operator.NOT_IN)) {
                throw new IllegalArgumentException("values are needed for In and NotIn, and for nothing else");
            }
        }

        boolean matches(Endpoint endpoint) {
            String value = labelOf(endpoint, key);
            boolean found = value != null && (values.isEmpty() || values.contains(value));
            return found == (operator == Operator.IN || operator == Operator.EXISTS);
        }
    }

    record Selector(Map<String, String> matchLabels, List<Expression> matchExpressions) {
        boolean matches(Endpoint endpoint) {
            return endpoint.spec().labels().entrySet().containsAll(matchLabels.entrySet())
                    && matchExpressions.stream().allMatch(expression -> expression.matches(endpoint));
        }
    }

    record HeaderLabel(String headerName, String labelKey) {
        double score(Cycle cycle, Endpoint endpoint) {
            String wanted = cycle.request().header(headerName);
            return !wanted.isEmpty() && wanted.equals(labelOf(endpoint, labelKey)) ? 1 : 0;
        }
    }

    record ContextLength(
            @Default("llm-d.ai/context-length-range") String label,
            @Default("false") boolean enableFiltering) implements Filter, Scorer {
        private static final double AT_THE_EDGE = 0.3;

        @Override
        public List<Endpoint> filter(Cycle cycle, List<Endpoint> candidates) {
            return Filters.keeping(
                    candidates, endpoint -> !enableFiltering || fit(cycle, endpoint) >= AT_THE_EDGE, false);
        }

        @Override
        public Map<String, Double> input(Cycle cycle, Endpoint endpoint) {
            return Map.of("promptTokens", (double) cycle.request().prompt().tokens());
        }

        @Override
        public void score(Cycle cycle, List<Endpoint> candidates, double[] scores) {
            Arrays.setAll(scores, i -> fit(cycle, candidates.get(i)));
        }

        private double fit(Cycle cycle, Endpoint endpoint) {
            String value = labelOf(endpoint, label);
            if (value == null) {
                return 0.5;
            }
            Matcher range = RANGE.matcher(value);
            double low = range.matches() ? Double.parseDouble(range.group(1)) : 1;
            double high = range.matches() ? Double.parseDouble(range.group(2)) : 0;
            double tokens = cycle.request().prompt().tokens();
            double width = high - low;
            if (width < 0) {
                return 0;
            }
            if (tokens < low || tokens > high) {
                return AT_THE_EDGE / (1 + Math.max(low - tokens, tokens - high) / 1000);
            }
            return width == 0 ? 1 : AT_THE_EDGE + 0.7 * (0.7 / (1 + width / 10_000) + 0.3 * (high - tokens) / width);
        }
    }

    private LabelPlugins() {}

    private static @Nullable String labelOf(Endpoint endpoint, String key) {
        return endpoint.spec().labels().get(key);
    }
}
