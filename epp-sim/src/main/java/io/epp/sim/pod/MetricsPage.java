package io.epp.sim.pod;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.DoubleSupplier;

/**
 * A page of Prometheus text laid out as the Python client does, {@code _created} twins included. Each rank declares its
 * series once, and they are grouped by family. A scrape then formats only the values that have changed and copies the rest.
 */
final class MetricsPage {
    static final String CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8";

    /** By the header of their family. */
    private final Map<String, List<Line>> families = new LinkedHashMap<>();

    private final double created = (double) Instant.now().getEpochSecond();
    /** The lines of the family that is being declared. */
    private List<Line> lines = new ArrayList<>();

    private String pendingHeader = "";

    void gauge(String name, String help, Map<String, String> labels, DoubleSupplier value) {
        family(name, "gauge", help);
        series(name, labels, value);
    }

    void counter(String name, String help, Map<String, String> labels, DoubleSupplier value) {
        counters(name, help, List.of(Map.entry(labels, value)));
    }

    void counters(String name, String help, List<Map.Entry<Map<String, String>, DoubleSupplier>> byLabels) {
        family(name + "_total", "counter", help);
        byLabels.forEach(entry -> series(name + "_total", entry.getKey(), entry.getValue()));
        family(name + "_created", "gauge", help);
        byLabels.forEach(entry -> series(name + "_created", entry.getKey(), () -> created));
    }

    void histogram(String name, String help, Map<String, String> labels, Histogram histogram) {
        family(name, "histogram", help);
        for (int i = 0; i < histogram.buckets(); i++) {
            int bucket = i;
            series(name + "_bucket", with(labels, "le", histogram.boundLabel(i)), () -> histogram.countUpTo(bucket));
        }
        series(name + "_count", labels, () -> histogram.countUpTo(histogram.buckets() - 1));
        series(name + "_sum", labels, histogram::sum);
        gauge(name + "_created", help, labels, () -> created);
    }

    ByteBuf render(ByteBufAllocator allocator) {
        int size = 0;
        for (List<Line> family : families.values()) {
            for (Line line : family) {
                line.refresh();
                size += line.bytes.length;
            }
        }
        ByteBuf page = allocator.buffer(size);
        families.values().forEach(family -> family.forEach(line -> page.writeBytes(line.bytes)));
        return page;
    }

    static Map<String, String> with(Map<String, String> labels, String name, String value) {
        var more = new TreeMap<>(labels);
        more.put(name, value);
        return more;
    }

    static String header(String name, String type, String help) {
        return "# HELP " + name + " " + help + "\n# TYPE " + name + " " + type + "\n";
    }

    static String seriesName(String name, Map<String, String> labels) {
        return labels.entrySet().stream()
                .sorted(Map.Entry.comparingByKey())
                .map(label -> label.getKey() + "=\"" + escape(label.getValue()) + "\"")
                .collect(joining(",", name + "{", "}"));
    }

    private void family(String name, String type, String help) {
        String header = header(name, type, help);
        lines = families.computeIfAbsent(header, unused -> new ArrayList<>());
        pendingHeader = lines.isEmpty() ? header : "";
    }

    private void series(String name, Map<String, String> labels, DoubleSupplier value) {
        lines.add(new Line(pendingHeader + seriesName(name, labels) + " ", value));
        pendingHeader = "";
    }

    private static String escape(String value) {
        return value.replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n");
    }

    private static final class Line {
        private final String prefix;
        private final DoubleSupplier source;
        private double shown = Double.NaN;
        private byte[] bytes = {};

        Line(String prefix, DoubleSupplier source) {
            this.prefix = prefix;
            this.source = source;
        }

        void refresh() {
            double value = source.getAsDouble();
            if (value != shown) {
                shown = value;
                bytes = (prefix + value + "\n").getBytes(UTF_8);
            }
        }
    }
}
