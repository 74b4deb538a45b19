package io.epp.sim.engine;

import static io.epp.scheduling.api.Prompt.BLOCK_TOKENS;

import java.util.Comparator;
import java.util.PriorityQueue;
import org.jspecify.annotations.Nullable;

/**
 * The jobs that gain one token in every step. As they move in lockstep, a step touches none of them: a job's last step
 * is known when it joins, it needs a new block on every 64th step, and the total context grows by the batch size.
 */
final class DecodeBatch {
    private final PriorityQueue<Job> byLastStep = new PriorityQueue<>(Comparator.comparingLong(DecodeBatch::lastStep));
    /** How many jobs need a new block, by the count of steps begun so far modulo the block size. */
    private final int[] growing = new int[BLOCK_TOKENS];

    private long stepsBegun;
    private long stepsEnded;
    private long contextTokens;

    int size() {
        return byLastStep.size();
    }

    long contextTokens() {
        return contextTokens;
    }

    int blocksForNextStep() {
        return growing[Math.floorMod(stepsBegun, BLOCK_TOKENS)];
    }

    boolean isInStep() {
        return stepsBegun > stepsEnded;
    }

    void beginStep() {
        stepsBegun++;
        contextTokens += size();
    }

    void endStep() {
        stepsEnded++;
    }

    /** Only between steps. */
    void add(Job job) {
        job.joinedStep = stepsEnded;
        byLastStep.add(job);
        growing[growthPhase(job)]++;
        contextTokens += job.computed;
    }

    /** Takes the job out and brings its counts up to date. */
    void remove(Job job) {
        byLastStep.remove(job);
        growing[growthPhase(job)]--;
        job.generated = generatedTokens(job);
        job.computed += (int) (stepsBegun - job.joinedStep);
        contextTokens -= job.computed;
    }

    int generatedTokens(Job job) {
        return job.generated + (int) (stepsEnded - job.joinedStep);
    }

    /** A job whose answer is complete, if there is one. */
    @Nullable
    Job peekFinished() {
        Job first = byLastStep.peek();
        return first != null && lastStep(first) <= stepsEnded ? first : null;
    }

    private static long lastStep(Job job) {
        return job.joinedStep + job.outputTokens - job.generated;
    }

    private static int growthPhase(Job job) {
        return Math.floorMod(job.joinedStep - job.computed, BLOCK_TOKENS);
    }
}
