package io.epp.server.metrics;

import io.micrometer.core.instrument.MeterRegistry;
import io.prometheus.metrics.core.metrics.Counter;
import io.prometheus.metrics.core.metrics.Gauge;
import io.prometheus.metrics.core.metrics.Histogram;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import java.util.List;
import java.util.Locale;

/** Registers the series that are written as things happen, rather than read at each scrape. */
record Series(PrometheusRegistry registry, MeterRegistry meters, List<Histogram> histograms) {
    /** The prefix of the Go pickers' current names. */
    static final String GO_PREFIX = "llm_d_epp_";

    /** The label value that stands for an enum's constant. */
    static String lowerCase(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT);
    }

    /** Registers one of epp's own counters. The methods below are for series with the Go pickers' names. */
    io.micrometer.core.instrument.Counter ownCounter(String name, String help, String... labelsAndValues) {
        return io.micrometer.core.instrument.Counter.builder(name)
                .description(help)
                .tags(labelsAndValues)
                .register(meters);
    }

    Counter counter(String name, String help, String... labels) {
        return Counter.builder()
                .name(name)
                .help(help)
                .labelNames(labels)
                .withoutExemplars()
                .register(registry);
    }

    Gauge gauge(String name, String help, String... labels) {
        return Gauge.builder()
                .name(name)
                .help(help)
                .labelNames(labels)
                .withoutExemplars()
                .register(registry);
    }

    Histogram histogram(String name, String help, double[] bounds, String... labels) {
        Histogram histogram = Histogram.builder()
                .name(name)
                .help(help)
                .labelNames(labels)
                .classicOnly()
                .classicUpperBounds(bounds)
                .withoutExemplars()
                .build();
        histograms.add(histogram);
        return histogram;
    }
}
