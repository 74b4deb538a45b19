package io.epp.sim.workload;

import java.util.List;

/**
 * A request without its text.
 *
 * @param arrivalNanos simulated time since the start of the workload
 * @param blockIds one for each started block of {@link #BLOCK_TOKENS} of the prompt; equal ids stand for equal text
 */
public record WorkloadRequest(
        long arrivalNanos, int inputTokens, int outputTokens, List<Long> blockIds, Api api, boolean streamed) {
    public static final int BLOCK_TOKENS = 512;

    public WorkloadRequest {
        blockIds = List.copyOf(blockIds);
        if (inputTokens < 1 || outputTokens < 1) {
            throw new IllegalArgumentException(
                    "input and output must each have a token, got " + inputTokens + " and " + outputTokens);
        }
        if (blockIds.size() != blocksFor(inputTokens)) {
            throw new IllegalArgumentException(inputTokens + " input tokens need " + blocksFor(inputTokens)
                    + " ids, one for each " + BLOCK_TOKENS + " tokens, got " + blockIds.size());
        }
    }

    public WorkloadRequest arrivingAt(long nanos) {
        return new WorkloadRequest(nanos, inputTokens, outputTokens, blockIds, api, streamed);
    }

    static int blocksFor(int tokens) {
        return (tokens - 1) / BLOCK_TOKENS + 1;
    }
}
