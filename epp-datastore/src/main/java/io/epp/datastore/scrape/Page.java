package io.epp.datastore.scrape;

import io.epp.datastore.EngineMetrics;
import java.util.Map;
import java.util.SortedMap;
import java.util.function.ToDoubleFunction;
import java.util.stream.DoubleStream;
import org.jspecify.annotations.Nullable;

/**
 * What one metrics page said.
 *
 * @param ranks by the {@code engine} or {@code dp_rank} label, which is empty on a page without ranks. Sorted, so that
 *     sums round alike however the page is ordered.
 * @param namesRead where each quantity on the page came from
 */
record Page(SortedMap<String, Rank> ranks, EngineMetrics.@Nullable Lora lora, Map<Quantity, MetricSelector> namesRead) {

    record Rank(Map<Quantity, Double> values) {
        /** NaN if the page did not give it. */
        double get(Quantity quantity) {
            return values.getOrDefault(quantity, Double.NaN);
        }
    }

    /** The page as one endpoint. */
    EngineMetrics combined() {
        return new EngineMetrics(
                sum(rank -> rank.get(Quantity.WAITING)),
                sum(rank -> rank.get(Quantity.RUNNING)),
                known(rank -> rank.get(Quantity.KV_USAGE)).average().orElse(Double.NaN),
                known(rank -> rank.get(Quantity.BLOCK_TOKENS)).max().orElse(Double.NaN),
                sum(rank -> rank.get(Quantity.BLOCK_TOKENS) * rank.get(Quantity.BLOCKS)),
                lora);
    }

    private double sum(ToDoubleFunction<Rank> value) {
        double sum = known(value).reduce(Double::sum).orElse(Double.NaN);
        return Double.isFinite(sum) ? sum : Double.NaN;
    }

    private DoubleStream known(ToDoubleFunction<Rank> value) {
        return ranks.values().stream().mapToDouble(value).filter(number -> !Double.isNaN(number));
    }
}
