package io.epp.sim.workload;

/**
 * A request without its words.
 *
 * @param arrivalNanos simulated time since the start of the workload
 */
public record WorkloadRequest(long arrivalNanos, Text prompt, int outputTokens, Api api, boolean streamed) {
    public int inputTokens() {
        return prompt.tokens();
    }

    public WorkloadRequest arrivingAt(long nanos) {
        return new WorkloadRequest(nanos, prompt, outputTokens, api, streamed);
    }
}
