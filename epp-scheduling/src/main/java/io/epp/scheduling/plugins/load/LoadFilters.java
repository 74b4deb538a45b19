package io.epp.scheduling.plugins.load;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics.Lora;
import io.epp.datastore.PoolSnapshot;
import io.epp.datastore.Signal;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Trait;
import io.epp.scheduling.plugins.support.Filters;
import io.epp.scheduling.plugins.support.Require;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;

/** The filters on scraped load that the Go pickers had before they had scorers. */
public final class LoadFilters {
    public static final PluginType<?> LOW_QUEUE = new PluginType<>(
            "low-queue-filter",
            QueueLimit.class,
            (parameters, context) -> atMost(Signal.WAITING, known -> parameters.threshold()));
    public static final PluginType<?> LEAST_QUEUE =
            PluginType.withoutParameters("least-queue-filter", () -> atMost(Signal.WAITING, LoadFilters::lowestNth));
    public static final PluginType<?> LEAST_KV_CACHE = PluginType.withoutParameters(
            "least-kv-cache-filter", () -> atMost(Signal.KV_USAGE, LoadFilters::lowestNth));
    public static final PluginType<?> LORA_AFFINITY = new PluginType<>(
            "lora-affinity-filter",
            Affinity.class,
            (parameters, context) -> Filters.declaring(Trait.READS_LORA_METRICS, loraAffinity(parameters.threshold())));

    record QueueLimit(@Default("128") int threshold) {}

    record Affinity(@Default("0.999") double threshold) {
        Affinity {
            Require.between("threshold", threshold, 0, 1);
        }
    }

    private LoadFilters() {}

    /** An unknown value stands as the mean of the known ones; with none known, all pass. */
    private static Filter atMost(Signal signal, ToDoubleFunction<DoubleSummaryStatistics> limitFor) {
        return (cycle, candidates) -> {
            double[] values = candidates.stream()
                    .mapToDouble(endpoint -> endpoint.freshMetrics(cycle.now()).value(signal))
                    .toArray();
            DoubleSummaryStatistics known =
                    Arrays.stream(values).filter(value -> !Double.isNaN(value)).summaryStatistics();
            if (known.getCount() == 0) {
                return candidates;
            }
            double limit = limitFor.applyAsDouble(known);
            // Rounding could lift the mean of equal values above them.
            double whenUnknown = Math.min(known.getAverage(), known.getMax());
            return IntStream.range(0, values.length)
                    .filter(i -> (Double.isNaN(values[i]) ? whenUnknown : values[i]) <= limit)
                    .mapToObj(candidates::get)
                    .toList();
        };
    }

    private static double lowestNth(DoubleSummaryStatistics known) {
        return known.getMin() + (known.getMax() - known.getMin()) / (double) known.getCount();
    }

    /** Usually keeps the endpoints that have the adapter. Now and then, or if there are none, it keeps those with room for it. */
    private static Filter loraAffinity(double probability) {
        return (cycle, candidates) -> {
            List<Endpoint> holders = candidates.stream()
                    .filter(endpoint -> holdsAdapter(cycle, endpoint))
                    .toList();
            List<Endpoint> roomy = candidates.stream()
                    .filter(endpoint -> !holdsAdapter(cycle, endpoint) && mayHaveRoom(cycle, endpoint))
                    .toList();
            return !holders.isEmpty() && (roomy.isEmpty() || cycle.random().nextDouble() < probability)
                    ? holders
                    : roomy;
        };
    }

    /** Asks the whole pool, since a filter may have dropped the only endpoint that runs it. */
    public static boolean isAdapter(Cycle cycle) {
        return isAdapter(cycle.request().model(), cycle.pool(), cycle.now());
    }

    public static boolean isAdapter(String model, PoolSnapshot pool, long now) {
        for (Endpoint endpoint : pool.endpoints()) {
            if (holdsAdapter(endpoint, model, now)) {
                return true;
            }
        }
        return false;
    }

    private static boolean holdsAdapter(Cycle cycle, Endpoint endpoint) {
        return holdsAdapter(endpoint, cycle.request().model(), cycle.now());
    }

    private static boolean holdsAdapter(Endpoint endpoint, String model, long now) {
        Lora lora = endpoint.freshLora(now);
        return lora != null && (lora.running().contains(model) || lora.waiting().contains(model));
    }

    private static boolean mayHaveRoom(Cycle cycle, Endpoint endpoint) {
        Lora lora = endpoint.freshLora(cycle.now());
        return lora == null || lora.running().size() + lora.waiting().size() < lora.max();
    }
}
