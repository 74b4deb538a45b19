package io.epp.datastore;

import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What one metrics page said of an endpoint. A number that the page did not give is NaN, never 0.
 *
 * @param blockTokens tokens in one block of the engine's KV cache
 * @param cacheTokens tokens that the whole KV cache holds
 * @param custom the metrics that a config asks for, by its keys; those that the page lacks are left out
 */
public record EngineMetrics(
        double waiting,
        double running,
        double kvUsage,
        double blockTokens,
        double cacheTokens,
        @Nullable Lora lora,
        Map<String, Double> custom) {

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

    public double value(Signal signal) {
        return switch (signal) {
            case WAITING -> waiting;
            case RUNNING -> running;
            case KV_USAGE -> kvUsage;
        };
    }
}
