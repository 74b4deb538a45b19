package io.epp.sim.engine;

/**
 * An engine's gauges, then its counters since the start.
 *
 * @param kvUsage the share of KV memory, 0 to 1, that running requests hold; cached blocks nobody uses count as free
 * @param promptTokens of the requests admitted so far, each counted once however often it is preempted
 * @param cachedTokens the part of {@code promptTokens} found in the prefix cache
 */
public record EngineStats(
        int waiting,
        int running,
        double kvUsage,
        long finished,
        long aborted,
        long preemptions,
        long promptTokens,
        long cachedTokens,
        long generatedTokens) {}
