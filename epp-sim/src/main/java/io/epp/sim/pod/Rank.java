package io.epp.sim.pod;

import io.epp.datastore.Clock;
import io.epp.kvevents.KvEvent;
import io.epp.scheduling.api.Prompt;
import io.epp.sim.engine.Engine;
import io.epp.sim.engine.EngineStats;
import io.epp.sim.engine.Job;
import io.netty.channel.EventLoop;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * Runs one engine in real time, on one event loop. Steps follow each other on a simulated clock, and a timer that
 * fires late catches up, so a busy machine delays tokens but does not slow the engine.
 */
final class Rank {
    /** At a high speed, several steps share one wake-up. */
    private static final long MIN_SLEEP_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

    private final int number;
    private final EventLoop loop;
    private final PodSettings settings;
    private final RandomGenerator random;
    private final Engine engine;
    private final RankMetrics metrics;
    private final ForeignBlocks foreignBlocks;
    private final List<Choice> choices = new ArrayList<>();

    private Fault fault = Fault.NONE;
    /** The real time at which a fault stopped the simulated clock. */
    private long stoppedAt;

    private boolean dead;
    private boolean stepping;
    private boolean timerSet;
    /** The real time at which the engine last left idleness, which is 0 on the simulated clock. */
    private long busySince;
    // On the simulated clock.
    private long stepStart;
    private long stepEnd;

    Rank(
            int number,
            PodSettings settings,
            EventLoop loop,
            RandomGenerator random,
            @Nullable Consumer<List<KvEvent>> publisher,
            MetricsPage page) {
        this.number = number;
        this.loop = loop;
        this.settings = settings;
        this.random = random;
        engine = new Engine(settings.engineModel(), random, publisher);
        metrics = new RankMetrics(number, settings, page);
        foreignBlocks = new ForeignBlocks(settings.engineModel().kvBlocks());
    }

    int number() {
        return number;
    }

    boolean isDead() {
        return dead;
    }

    boolean hasRequestFor(String model) {
        return choices.stream().anyMatch(choice -> !choice.ended && choice.model.equals(model));
    }

    /** Queues every choice of the request. Running the result aborts those that have not finished. */
    Runnable submit(GenerationRequest request, Leg leg, Answer answer) {
        long now = simulatedNow();
        catchUp(now);
        dead |= request.prompts().stream()
                .map(ScopedPrompt::blocks)
                .anyMatch(blocks -> leg.transfer(blocks, localBlocks(blocks)) == Leg.Transfer.TOO_FEW_BLOCKS);
        if (dead) {
            answer.fail(ApiError.engineDead());
            choices.forEach(Choice::fail);
            return () -> {};
        }
        long arrival = stepping ? now : 0;
        var added = new ArrayList<Choice>();
        for (int index = 0; index < request.choices(); index++) {
            added.add(new Choice(request, index, leg, answer, arrival));
        }
        choices.addAll(added);
        if (!stepping) {
            busySince = Clock.SYSTEM.nanos();
            stepEnd = 0;
            beginStep();
        }
        setTimer();
        return () -> added.forEach(Choice::abort);
    }

    /** A fault that stops the steps also stops the simulated clock, so that nothing is caught up afterwards. */
    void setFault(Fault next) {
        long now = Clock.SYSTEM.nanos();
        if (fault.stopsSteps()) {
            busySince += now - stoppedAt;
        }
        stoppedAt = now;
        fault = next;
        setTimer();
    }

    boolean resetCache() {
        catchUp(simulatedNow());
        return engine.resetCache();
    }

    EngineStats stats() {
        return engine.stats();
    }

    void updateMetrics() {
        metrics.update(engine.stats(), engine.filledKvUsage(), fault == Fault.ASLEEP);
    }

    EngineStats statsFromAnyThread() {
        return loop.isShuttingDown()
                ? engine.stats()
                : CompletableFuture.supplyAsync(engine::stats, loop).join();
    }

    /** The leading blocks that need no transfer. The last token's block always does. */
    private int localBlocks(Prompt.Sequence prompt) {
        return Math.min(engine.cachedBlocks(prompt), prompt.blocks() - 1);
    }

    private long simulatedNow() {
        long now = fault.stopsSteps() ? stoppedAt : Clock.SYSTEM.nanos();
        return (long) ((double) (now - busySince) * settings.speed());
    }

    private void beginStep() {
        stepping = engine.hasWork();
        if (stepping) {
            stepStart = stepEnd;
            stepEnd += engine.beginStep();
        }
    }

    private void catchUp(long now) {
        while (stepping && stepEnd <= now && !fault.stopsSteps()) {
            long generatedBefore = engine.stats().generatedTokens();
            engine.endStep();
            metrics.onStep(engine.stepTokens(), engine.stats().generatedTokens() > generatedBefore);
            choices.removeIf(choice -> choice.ended);
            choices.forEach(Choice::passTokensOn);
            beginStep();
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The timer ends with the loop and is never cancelled.
    private void setTimer() {
        if (stepping && !timerSet && !fault.stopsSteps()) {
            timerSet = true;
            long sleep = (long) ((double) (stepEnd - simulatedNow()) / settings.speed());
            loop.schedule(this::onTimer, Math.max(sleep, MIN_SLEEP_NANOS), TimeUnit.NANOSECONDS);
        }
    }

    private void onTimer() {
        timerSet = false;
        catchUp(simulatedNow());
        setTimer();
    }

    /** Ties the job of one choice to its part of the answer and to the metrics. */
    private final class Choice implements Job.Listener {
        private final int index;
        private final String model;
        private final Leg leg;
        private final Answer answer;
        private final Prompt.Sequence blocks;
        private final int promptTokens;
        private final int localBlocks;
        private final int receivedTokens;
        private final OutputPlan plan;
        private final Job job;
        private final long arrival;
        private long admitted;
        private long firstToken;
        private long latestToken;
        private int generated;
        private boolean ended;

        Choice(GenerationRequest request, int index, Leg leg, Answer answer, long arrival) {
            this.index = index;
            this.leg = leg;
            this.answer = answer;
            this.arrival = arrival;
            model = request.model();
            var prompt = request.promptOf(index);
            blocks = prompt.blocks();
            promptTokens = blocks.tokens();
            receivedTokens = leg.receivedTokens(blocks);
            localBlocks = receivedTokens == 0 ? 0 : localBlocks(blocks);
            plan = OutputPlan.of(request, prompt, random);
            job = engine.submit(prompt, receivedTokens, plan.tokens(), this);
        }

        @Override
        public void onAdmitted(int cachedTokens) {
            admitted = stepStart;
            metrics.onAdmitted(promptTokens - cachedTokens, admitted - arrival);
            int readBlocks = receivedTokens == 0 ? cachedTokens / Prompt.BLOCK_TOKENS : localBlocks;
            boolean foreign = leg.transfer(blocks, localBlocks) == Leg.Transfer.FOREIGN_BLOCKS;
            answer.onAdmitted(index, cachedTokens, foreignBlocks.onAdmitted(blocks, readBlocks, foreign));
        }

        @Override
        public void onFirstToken() {
            firstToken = stepEnd;
            leg.onPrefilled(blocks);
            metrics.onFirstToken(promptTokens, admitted - arrival, firstToken - admitted);
        }

        @Override
        public void onFinished() {
            ended = true;
            countNewToken();
            metrics.onFinished(promptTokens, plan, admitted - arrival, firstToken - admitted, latestToken - firstToken);
            answer.onFinished(index, plan);
        }

        void passTokensOn() {
            if (engine.generatedTokens(job) > generated) {
                countNewToken();
                answer.onProgress(index, generated);
            }
            if (answer.hasEnded()) {
                abort();
            }
        }

        void abort() {
            ended = true;
            engine.abort(job);
        }

        void fail() {
            if (!ended) {
                abort();
                answer.fail(ApiError.engineDead());
            }
        }

        private void countNewToken() {
            if (generated++ > 0) {
                metrics.onNextToken(stepEnd - latestToken);
            }
            latestToken = stepEnd;
        }
    }
}
