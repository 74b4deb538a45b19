package io.epp.datastore;

import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What one metrics page said of an endpoint. A number that the page did not give is NaN, never 0.
 *
 * @param blockTokens tokens in one block of the engine's KV cache
 * @param cacheTokens tokens that the whole KV cache holds, without any offload tier
 * @param custom the metrics that a config asks for, by its keys; those that the page lacks are left out
 * @param offloadTokens how many more tokens stay cached thanks to an offload tier, such as host memory. Copies of what the
 *     KV cache holds are not counted.
 */
public record EngineMetrics(
        double waiting,
        double running,
        double kvUsage,
        double blockTokens,
        double cacheTokens,
        @Nullable Lora lora,
        Map<String, Double> custom,
        double offloadTokens) {

    public static final EngineMetrics UNKNOWN =
            new EngineMetrics(Double.NaN, Double.NaN, Double.NaN, Double.NaN, Double.NaN, null);

    /** The adapters that have requests on the engine, and how many it can run at once. */
    public record Lora(int max, Set<String> running, Set<String> waiting) {
        public Lora {
            running = Set.copyOf(running);
            waiting = Set.copyOf(waiting);
        }
    }

    public EngineMetrics(
            double waiting,
            double running,
            double kvUsage,
            double blockTokens,
            double cacheTokens,
            @Nullable Lora lora) {
        this(waiting, running, kvUsage, blockTokens, cacheTokens, lora, Map.of());
    }

    public EngineMetrics(
            double waiting,
            double running,
            double kvUsage,
            double blockTokens,
            double cacheTokens,
            @Nullable Lora lora,
            Map<String, Double> custom) {
        this(waiting, running, kvUsage, blockTokens, cacheTokens, lora, custom, Double.NaN);
    }

    public EngineMetrics withOffloadTokens(double tokens) {
        return new EngineMetrics(waiting, running, kvUsage, blockTokens, cacheTokens, lora, custom, tokens);
    }

    /** The tokens that the KV cache and the offload tier hold between them; NaN if neither size is known. */
    public double tokensInAllTiers() {
        return Double.isNaN(offloadTokens)
                ? cacheTokens
                : offloadTokens + (Double.isNaN(cacheTokens) ? 0 : cacheTokens);
    }

    public double value(Signal signal) {
        return switch (signal) {
            case WAITING -> waiting;
            case RUNNING -> running;
            case KV_USAGE -> kvUsage;
        };
    }
}
