package io.epp.server.metrics;

import io.epp.datastore.Clock;
import io.epp.datastore.support.Throttle;
import io.epp.scheduling.Named;
import io.epp.scheduling.Telemetry;
import io.epp.scheduling.api.Prompt;
import io.prometheus.metrics.core.metrics.Gauge;
import io.prometheus.metrics.core.metrics.Histogram;
import java.time.Duration;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The series about plugins. */
final class PluginMetrics implements Telemetry {
    private static final Logger LOG = LoggerFactory.getLogger(PluginMetrics.class);
    private static final String[] LABELS = {"plugin_name", "plugin_type"};

    private final Series series;
    private final Throttle lines;
    private final Histogram duration;
    private final Gauge indexSize;
    private final Histogram hitRatio;
    private final Histogram hitBytes;

    PluginMetrics(Series series, Clock clock) {
        this.series = series;
        lines = new Throttle(clock, Duration.ofMinutes(5));
        duration = series.histogram(
                Series.GO_PREFIX + "plugin_duration_seconds",
                "Time in each plugin",
                Buckets.steps(.0001, .1),
                RequestMetrics.with(LABELS, "extension_point"));
        String index = Series.GO_PREFIX + "prefix_indexer_";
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
    public void pluginFailed(Named<?> plugin, Throwable fault) {
        series.ownCounter(
                        "epp_plugin_failures_total",
                        "Calls in which a plugin threw, and was skipped",
                        "plugin_name",
                        plugin.name(),
                        "plugin_type",
                        plugin.type())
                .increment();
        if (lines.allows(plugin.name())) {
            LOG.error("the plugin {} failed, and is skipped whenever it does", plugin.name(), fault);
        }
    }

    @Override
    public void prefixMatched(Named<?> producer, double share, int tokens, long indexedBlocks) {
        indexSize.labelValues(producer.name(), producer.type()).set((double) indexedBlocks);
        hitRatio.labelValues(producer.name(), producer.type()).observe(share);
        hitBytes.labelValues(producer.name(), producer.type()).observe((double) tokens * Prompt.BYTES_PER_TOKEN);
    }
}
