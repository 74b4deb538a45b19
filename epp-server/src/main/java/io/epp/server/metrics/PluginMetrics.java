package io.epp.server.metrics;

import io.epp.scheduling.Named;
import io.epp.scheduling.Telemetry;
import io.epp.scheduling.api.Prompt;
import io.prometheus.metrics.core.metrics.Gauge;
import io.prometheus.metrics.core.metrics.Histogram;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** The series about plugins. */
final class PluginMetrics implements Telemetry {
    private static final String[] LABELS = {"plugin_name", "plugin_type"};

    private final Histogram duration;
    private final Gauge indexSize;
    private final Histogram hitRatio;
    private final Histogram hitBytes;

    PluginMetrics(Series series) {
        duration = series.histogram(
                Series.PEER + "plugin_duration_seconds",
                "Time in each plugin",
                Buckets.steps(.0001, .1),
                RequestMetrics.with(LABELS, "extension_point"));
        String index = Series.PEER + "prefix_indexer_";
        indexSize = series.gauge(index + "size", "Blocks in the prefix index", LABELS);
        double[] tenths =
                IntStream.rangeClosed(0, 10).mapToDouble(tenth -> tenth / 10.0).toArray();
        hitRatio = series.histogram(
                index + "hit_ratio", "Share of the prompt believed cached at the pick", tenths, LABELS);
        double[] bytes = DoubleStream.concat(DoubleStream.of(0), DoubleStream.of(Buckets.powersOfTwo(16, 65536)))
                .toArray();
        hitBytes = series.histogram(index + "hit_bytes", "Prompt bytes believed cached at the pick", bytes, LABELS);
    }

    @Override
    public void pluginRan(String stage, Named<?> plugin, long nanos) {
        duration.labelValues(plugin.name(), plugin.type(), stage).observe(RequestRecord.seconds(nanos));
    }

    @Override
    public void prefixMatched(Named<?> producer, double share, int tokens, long indexedBlocks) {
        indexSize.labelValues(producer.name(), producer.type()).set((double) indexedBlocks);
        hitRatio.labelValues(producer.name(), producer.type()).observe(share);
        hitBytes.labelValues(producer.name(), producer.type()).observe((double) tokens * Prompt.BYTES_PER_TOKEN);
    }
}
