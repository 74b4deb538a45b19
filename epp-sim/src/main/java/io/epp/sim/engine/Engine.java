package io.epp.sim.engine;

import io.epp.kvevents.KvEvent;
import io.epp.scheduling.api.Prompt;
import io.epp.sim.engine.Job.State;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.function.Consumer;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * Continuous batching over a prefix cache, for one thread. The caller owns time: while the engine {@link #hasWork has
 * work}, it calls {@link #beginStep}, lets the returned time pass, and calls {@link #endStep}. Jobs may be submitted
 * and aborted at any moment.
 *
 * <p>A step gives one token to every decoding job and spends the rest of its token budget on prefills, first come
 * first served. A step that admits and finishes nothing costs the same however many jobs run.
 */
public final class Engine {
    private static final double NOISE = 0.1;

    private final EngineModel model;
    private final RandomGenerator random;
    private final EventLog events;
    private final CpuTier cpu;
    private final KvCache cache;
    private final Deque<Job> waiting = new ArrayDeque<>();
    /** In order of admission. A prefill that spans steps uses up each one's budget, so it is always the last. */
    private final Deque<Job> running = new ArrayDeque<>();
    /** The running jobs whose prefill ends with the current step. */
    private final Deque<Job> prefilled = new ArrayDeque<>();

    private final DecodeBatch decoding = new DecodeBatch();

    private int stepTokens;
    private long finished;
    private long aborted;
    private long preemptions;
    private long promptTokens;
    private long cachedTokens;
    private long generatedTokens;

    /** The publisher, if any, gets each step's changes to the cache as the step ends, before any job hears of it. */
    public Engine(EngineModel model, RandomGenerator random, @Nullable Consumer<List<KvEvent>> publisher) {
        this.model = model;
        this.random = random;
        events = new EventLog(publisher);
        cpu = new CpuTier(model.cpuTokens() / Prompt.BLOCK_TOKENS, events);
        cache = new KvCache(model.kvBlocks(), hash -> {
            cpu.offload(hash);
            events.removed(hash, EventLog.GPU);
        });
    }

    /**
     * Queues a prompt whose answer will have exactly that many tokens.
     *
     * @param receivedTokens how many of its first tokens another engine has computed; they cost nothing here
     * @throws IllegalArgumentException if either is empty, or both exceed {@link EngineModel#maxRequestTokens}
     */
    public Job submit(EnginePrompt source, int receivedTokens, int outputTokens, Job.Listener listener) {
        Prompt.Sequence prompt = source.blocks();
        if (prompt.tokens() < 1 || outputTokens < 1 || outputTokens > model.maxRequestTokens() - prompt.tokens()) {
            throw new IllegalArgumentException("cannot serve " + prompt.tokens() + " prompt and " + outputTokens
                    + " output tokens: each must be at least 1 and their sum at most " + model.maxRequestTokens());
        }
        var job = new Job(source, receivedTokens, outputTokens, listener);
        waiting.addLast(job);
        return job;
    }

    /** Drops the job, whose listener hears no more. Harmless once the job has ended. */
    public void abort(Job job) {
        if (job.state == State.DONE) {
            return;
        }
        if (job.state == State.WAITING) {
            waiting.remove(job);
        } else {
            stop(job);
        }
        job.state = State.DONE;
        aborted++;
    }

    /**
     * Empties the prefix cache in every tier, unless a running job holds blocks, and says whether it did. As in vLLM,
     * the event is published only with the next step.
     */
    public boolean resetCache() {
        if (!running.isEmpty()) {
            return false;
        }
        cache.clear();
        cpu.clear();
        events.cleared();
        return true;
    }

    public boolean hasWork() {
        return !running.isEmpty() || !waiting.isEmpty();
    }

    /** Forms the next batch and returns how many nanoseconds it takes. */
    public long beginStep() {
        if (decoding.isInStep()) {
            throw new IllegalStateException("the previous step has not ended");
        }
        boolean preempted = makeRoomToDecode();
        cache.reserve(decoding.blocksForNextStep());
        decoding.beginStep();
        stepTokens = decoding.size();
        double nanos = model.stepNanos()
                + model.batchTokenNanos() * stepTokens
                + model.contextTokenNanos() * (double) decoding.contextTokens();
        if (running.size() > decoding.size()) {
            nanos += prefillChunk(running.getLast());
        }
        while (!preempted && acquireForNext()) {
            nanos += admitNext();
        }
        return Math.round(nanos * (1 + NOISE * (2 * random.nextDouble() - 1)));
    }

    /** Delivers the step's tokens. */
    public void endStep() {
        if (!decoding.isInStep()) {
            throw new IllegalStateException("no step has begun");
        }
        events.publish();
        decoding.endStep();
        generatedTokens += decoding.size();
        for (Job job = prefilled.poll(); job != null; job = prefilled.poll()) {
            generatedTokens++;
            job.generated++;
            job.state = State.DECODING;
            decoding.add(job);
            if (job.generated == 1) {
                job.listener.onFirstToken();
            }
        }
        for (Job job = decoding.peekFinished(); job != null; job = decoding.peekFinished()) {
            stop(job);
            job.state = State.DONE;
            finished++;
            job.listener.onFinished();
        }
    }

    /** The length of the job's answer so far. Whoever streams asks after each step; nobody else pays per token. */
    public int generatedTokens(Job job) {
        return job.state == State.DECODING ? decoding.generatedTokens(job) : job.generated;
    }

    /** How many of the prompt's full blocks, from the first, are on the GPU now. */
    public int cachedBlocks(Prompt.Sequence prompt) {
        int blocks = 0;
        while (blocks < prompt.tokens() / Prompt.BLOCK_TOKENS && cache.find(prompt.hash(blocks)) != KvCache.ABSENT) {
            blocks++;
        }
        return blocks;
    }

    /** How many tokens the step begun last computes. */
    public int stepTokens() {
        return stepTokens;
    }

    /**
     * The KV usage without the blocks that a split prefill has reserved and not yet reached. This is what vLLM reports,
     * and its rise is the only sign of progress during such a prefill.
     */
    public double filledKvUsage() {
        int unreached = running.size() > decoding.size() ? running.getLast().unreachedBlocks() : 0;
        return (double) (model.kvBlocks() - cache.available() - unreached) / model.kvBlocks();
    }

    public EngineStats stats() {
        return new EngineStats(
                waiting.size(),
                running.size(),
                cache.usage(),
                finished,
                aborted,
                preemptions,
                promptTokens,
                cachedTokens,
                generatedTokens);
    }

    /** Sends the youngest jobs back to the head of the queue until the others can grow; says whether any went. */
    private boolean makeRoomToDecode() {
        long before = preemptions;
        while (decoding.blocksForNextStep() > cache.available()) {
            Job youngest = running.getLast();
            stop(youngest);
            youngest.state = State.WAITING;
            waiting.addFirst(youngest);
            preemptions++;
        }
        return preemptions > before;
    }

    /** Lets the head of the queue take its blocks, if there is room for it in the step and in memory. */
    private boolean acquireForNext() {
        return !waiting.isEmpty()
                && stepTokens < model.maxStepTokens()
                && running.size() < model.maxSequences()
                && waiting.getFirst().tryAcquire(cache, cpu);
    }

    private double admitNext() {
        Job job = waiting.removeFirst();
        running.addLast(job);
        job.state = State.PREFILLING;
        job.reportHits(events);
        int cached = job.computed;
        double nanos = job.loaded * model.loadTokenNanos() + prefillChunk(job);
        if (!job.admittedBefore) {
            job.admittedBefore = true;
            promptTokens += job.promptTokens;
            cachedTokens += cached;
            job.listener.onAdmitted(cached);
        }
        return nanos;
    }

    /** Adds as much of the job's prefill as the step has room for, and returns the time that adds. */
    private double prefillChunk(Job job) {
        int tokens = Math.min(job.knownTokens() - job.computed, model.maxStepTokens() - stepTokens);
        double meanContext = job.computed + tokens / 2.0;
        job.prefill(tokens, cache, events);
        stepTokens += tokens;
        if (job.computed == job.knownTokens()) {
            prefilled.addLast(job);
        }
        return tokens * (model.batchTokenNanos() + model.attentionNanos() * meanContext)
                + model.contextTokenNanos() * job.computed;
    }

    private void stop(Job job) {
        running.remove(job);
        if (job.state == State.DECODING) {
            decoding.remove(job);
        } else {
            prefilled.remove(job);
        }
        job.release(cache);
    }
}
