package io.epp.sim.workload;

/**
 * A request without its words.
 *
 * @param arrivalNanos simulated time since the start of the workload
 * @param tenant empty if the workload names none
 * @param ttftTargetMillis 0 if the request has no target of its own, and likewise for TPOT
 */
public record WorkloadRequest(
        long arrivalNanos,
        Text prompt,
        int outputTokens,
        Api api,
        boolean streamed,

        String tenant,
        int priority,
        long ttftTargetMillis,
        long tpotTargetMillis) {

    public WorkloadRequest(long arrivalNanos, Text prompt, int outputTokens, Api api, boolean streamed) {
        this(arrivalNanos, prompt, outputTokens, api, streamed, "", 0, 0, 0);
    }

    public int inputTokens() {
        return prompt.tokens();
    }

    public WorkloadRequest arrivingAt(long nanos) {
        return with(nanos, prompt, streamed);
    }

    WorkloadRequest withPrompt(Text other) {
        return with(arrivalNanos, other, streamed);
    }

    WorkloadRequest withoutStreaming() {
        return with(arrivalNanos, prompt, false);
    }

    WorkloadRequest withoutTargets(boolean ttft, boolean tpot) {
        return new WorkloadRequest(
                arrivalNanos,
                prompt,
                outputTokens,
                api,
                streamed,
                tenant,
                priority,
                ttft ? 0 : ttftTargetMillis,
                tpot ? 0 : tpotTargetMillis);
    }

    private WorkloadRequest with(long nanos, Text text, boolean streams) {
        return new WorkloadRequest(
                nanos, text, outputTokens, api, streams, tenant, priority, ttftTargetMillis, tpotTargetMillis);
    }
}
