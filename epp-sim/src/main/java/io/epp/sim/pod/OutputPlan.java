package io.epp.sim.pod;

import java.util.OptionalInt;
import java.util.random.RandomGenerator;

/** How long an answer will be, and the limit it runs under. Only an answer that was given no limit stops by itself. */
record OutputPlan(int tokens, int limit) {
    private static final int SHORTEST_UNLIMITED = 16;
    private static final int LONGEST_UNLIMITED = 128;

    static OutputPlan of(GenerationRequest request, int roomInContext, RandomGenerator random) {
        OptionalInt maxTokens = request.maxTokens();
        if (maxTokens.isPresent()) {
            return new OutputPlan(maxTokens.getAsInt(), maxTokens.getAsInt());
        }
        int wanted = Math.max(request.minTokens(), random.nextInt(SHORTEST_UNLIMITED, LONGEST_UNLIMITED + 1));
        return new OutputPlan(Math.min(wanted, roomInContext), roomInContext);
    }

    boolean stopsByItself() {
        return tokens < limit;
    }

    String finishReason() {
        return stopsByItself() ? "stop" : "length";
    }
}
