package io.epp.sim.pod;

import java.util.random.RandomGenerator;

/** How long an answer will be, and the limit it runs under. Only an answer that was given no limit stops by itself. */
record OutputPlan(int tokens, int limit) {
    private static final int SHORTEST_UNLIMITED = 16;
    private static final int LONGEST_UNLIMITED = 128;

    static OutputPlan of(GenerationRequest request, ScopedPrompt prompt, RandomGenerator random) {
        int limit = request.outputLimit(prompt);
        if (request.maxTokens().isPresent()) {
            return new OutputPlan(limit, limit);
        }
        int wanted = Math.max(request.minTokens(), random.nextInt(SHORTEST_UNLIMITED, LONGEST_UNLIMITED + 1));
        return new OutputPlan(Math.min(wanted, limit), limit);
    }

    boolean stopsByItself() {
        return tokens < limit;
    }

    String finishReason() {
        return stopsByItself() ? "stop" : "length";
    }
}
