package io.epp.sim.engine;

import io.epp.scheduling.api.Prompt;

/**
 * The constants of a model on its hardware. A step takes the sum of the four times, each multiplied by its count.
 *
 * @param stepNanos paid once a step, to read the weights
 * @param batchTokenNanos for each token that the step computes
 * @param contextTokenNanos for each token of KV that the step reads
 * @param attentionNanos for each pair of a prefill token and a token before it
 * @param kvTokens the KV memory, shared by running requests and the prefix cache
 * @param cpuTokens the host memory that takes the blocks evicted from it; 0 for none
 * @param maxModelTokens the model's limit on prompt plus answer
 * @param maxStepTokens the most tokens that one step computes; a longer prefill is split
 * @param maxSequences the most requests that run at once
 */
public record EngineModel(
        double stepNanos,
        double batchTokenNanos,
        double contextTokenNanos,
        double attentionNanos,
        int kvTokens,
        int cpuTokens,
        int maxModelTokens,
        int maxStepTokens,
        int maxSequences) {

    /** Eight billion parameters on one H100; a roofline estimate. */
    public static final EngineModel DENSE_8B = new EngineModel(6.5e6, 27e3, 50, 1, 420_000, 0, 131_072, 8192, 256);

    /** 32 billion parameters on two H100s; fitted to a published prefill rate. */
    public static final EngineModel DENSE_32B = new EngineModel(15e6, 53e3, 50, 1.9, 300_000, 0, 131_072, 8192, 256);

    public EngineModel {
        requireAtLeast("stepNanos", stepNanos, 1);
        requireAtLeast("batchTokenNanos", batchTokenNanos, 0);
        requireAtLeast("contextTokenNanos", contextTokenNanos, 0);
        requireAtLeast("attentionNanos", attentionNanos, 0);
        requireAtLeast("kvTokens", kvTokens, Prompt.BLOCK_TOKENS);
        if (cpuTokens != 0) {
            requireAtLeast("cpuTokens", cpuTokens, Prompt.BLOCK_TOKENS);
        }
        requireAtLeast("maxModelTokens", maxModelTokens, 2);
        requireAtLeast("maxSequences", maxSequences, 1);
        // Every running request must be able to advance in every step.
        requireAtLeast("maxStepTokens", maxStepTokens, maxSequences);
    }

    public EngineModel withKvTokens(int tokens) {
        return withMemory(tokens, cpuTokens);
    }

    public EngineModel withCpuTokens(int tokens) {
        return withMemory(kvTokens, tokens);
    }

    /** The same, with every time that many times as long. */
    public EngineModel slowedBy(double factor) {
        return new EngineModel(
                stepNanos * factor,
                batchTokenNanos * factor,
                contextTokenNanos * factor,
                attentionNanos * factor,
                kvTokens,
                cpuTokens,
                maxModelTokens,
                maxStepTokens,
                maxSequences);
    }

    private EngineModel withMemory(int gpu, int cpu) {
        return new EngineModel(
                stepNanos,
                batchTokenNanos,
                contextTokenNanos,
                attentionNanos,
                gpu,
                cpu,
                maxModelTokens,
                maxStepTokens,
                maxSequences);
    }

    /** For each token loaded from host memory: a fifth of computing it, which for the 8B model is 24 GB/s. */
    double loadTokenNanos() {
        return batchTokenNanos / 5;
    }

    public int kvBlocks() {
        return kvTokens / Prompt.BLOCK_TOKENS;
    }

    /** The longest prompt plus answer that can be served: the model's limit, or the KV memory if that is less. */
    public int maxRequestTokens() {
        return Math.min(maxModelTokens, kvBlocks() * Prompt.BLOCK_TOKENS);
    }

    private static void requireAtLeast(String name, Number value, int least) {
        if (!Double.isFinite(value.doubleValue()) || value.doubleValue() < least) {
            throw new IllegalArgumentException(name + " must be at least " + least + ", got " + value);
        }
    }
}
