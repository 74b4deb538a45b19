package io.epp.datastore.scrape;

import static java.util.stream.Collectors.joining;

import java.util.Map;
import java.util.regex.Pattern;

/** The series with exactly this name that carry these labels, whatever other labels they have. */
public record MetricSelector(String name, Map<String, String> labels) {
    private static final Pattern NAME = Pattern.compile("[a-zA-Z_:][a-zA-Z0-9_:]*");

    public MetricSelector {
        if (!NAME.matcher(name).matches()) {
            throw new IllegalArgumentException("\"" + name
                    + "\" is not a metric name: use letters, digits, '_' and ':', and do not start with a digit");
        }
        labels = Map.copyOf(labels);
    }

    /**
     * Reads {@code name} or {@code name{label=value,...}}. Quotes are optional around a value, and around the whole
     * text, where some Helm charts leave them.
     *
     * @throws IllegalArgumentException if the text has neither form
     */
    public static MetricSelector parse(String text) {
        String selector = text.trim();
        if (selector.length() >= 2 && selector.startsWith("\"") && selector.endsWith("\"")) {
            selector = selector.substring(1, selector.length() - 1);
        }
        int brace = selector.indexOf('{');
        int nameEnd = brace < 0 ? selector.length() : brace;
        LabelParser parser = new LabelParser(selector.substring(nameEnd), /* quotesRequired= */ false);
        Map<String, String> labels = parser.labels();
        if (labels == null || !parser.rest().isEmpty()) {
            throw new IllegalArgumentException(
                    "\"" + text + "\" is not a metric selector: write name or name{label=value,...}, each label once");
        }
        return new MetricSelector(selector.substring(0, nameEnd).trim(), labels);
    }

    /** As in Prometheus, a missing label equals an empty one. */
    boolean matches(Sample sample) {
        return labels.entrySet().stream().allMatch(label -> label.getValue().equals(sample.label(label.getKey())));
    }

    @Override
    public String toString() {
        if (labels.isEmpty()) {
            return name;
        }
        return labels.entrySet().stream()
                .map(label -> label.getKey() + "=\"" + label.getValue() + "\"")
                .sorted()
                .collect(joining(",", name + "{", "}"));
    }
}
