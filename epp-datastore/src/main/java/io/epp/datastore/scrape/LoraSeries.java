package io.epp.datastore.scrape;

import static java.util.Comparator.comparingDouble;
import static java.util.stream.Collectors.toSet;

import io.epp.datastore.EngineMetrics;
import java.util.Comparator;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One state of vLLM's adapters. Earlier states stay on the page, and only the time tells them apart. */
record LoraSeries(double time, int max, String running, String waiting) {
    // The labels only break ties, so that the page's order never does.
    private static final Comparator<LoraSeries> OLDEST_FIRST = comparingDouble(LoraSeries::time)
            .thenComparing(LoraSeries::running)
            .thenComparing(LoraSeries::waiting)
            .thenComparingInt(LoraSeries::max);

    /** Null if the sample does not say how many adapters fit. */
    static @Nullable LoraSeries of(Sample sample) {
        double max = sample.numericLabel("max_lora");
        if (Double.isNaN(max)) {
            return null;
        }
        return new LoraSeries(
                sample.value(),
                (int) max,
                sample.label("running_lora_adapters"),
                sample.label("waiting_lora_adapters"));
    }

    static LoraSeries newer(LoraSeries one, LoraSeries other) {
        return OLDEST_FIRST.compare(one, other) < 0 ? other : one;
    }

    EngineMetrics.Lora toLora() {
        return new EngineMetrics.Lora(max, adapters(running), adapters(waiting));
    }

    private static Set<String> adapters(String commaList) {
        return Stream.of(commaList.split(",", -1))
                .map(String::trim)
                .filter(adapter -> !adapter.isEmpty())
                .collect(toSet());
    }
}
