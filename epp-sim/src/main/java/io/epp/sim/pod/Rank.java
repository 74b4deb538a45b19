package io.epp.sim.pod;

import io.epp.datastore.Clock;
import io.epp.kvevents.KvEvent;
import io.epp.scheduling.api.Prompt;
import io.epp.sim.engine.Engine;
import io.epp.sim.engine.EngineStats;
import io.epp.sim.engine.Job;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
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

    private final EventLoop loop;
    private final PodSettings settings;
    private final RandomGenerator random;
    private final Engine engine;
    private final RankMetrics metrics;
    private final List<Choice> choices = new ArrayList<>();

    private boolean stepping;
    private boolean timerSet;
    /** The real time at which the engine last left idleness, which is 0 on the simulated clock. */
    private long busySince;
    // On the simulated clock.
    private long stepStart;
    private long stepEnd;

    Rank(
            int index,
            PodSettings settings,
            EventLoop loop,
            RandomGenerator random,
            @Nullable Consumer<List<KvEvent>> publisher) {
        this.loop = loop;
        this.settings = settings;
        this.random = random;
        engine = new Engine(settings.engineModel(), random, publisher);
        metrics = new RankMetrics(index, settings);
    }

    /** Queues every prompt of the request. Running the result aborts those that have not finished. */
    Runnable submit(GenerationRequest request, Leg leg, Answer answer) {
        long now = simulatedNow();
        catchUp(now);
        long arrival = stepping ? now : 0;
        var added = new ArrayList<Choice>();
        for (int index = 0; index < request.prompts().size(); index++) {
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

    boolean resetCache() {
        catchUp(simulatedNow());
        return engine.resetCache();
    }

    ByteBuf metricsPage(ByteBufAllocator allocator) {
        return metrics.render(engine.stats(), allocator);
    }

    EngineStats statsFromAnyThread() {
        return loop.isShuttingDown()
                ? engine.stats()
                : CompletableFuture.supplyAsync(engine::stats, loop).join();
    }

    private long simulatedNow() {
        return (long) ((double) (Clock.SYSTEM.nanos() - busySince) * settings.speed());
    }

    private void beginStep() {
        stepping = engine.hasWork();
        if (stepping) {
            stepStart = stepEnd;
            stepEnd += engine.beginStep();
        }
    }

    private void catchUp(long now) {
        while (stepping && stepEnd <= now) {
            engine.endStep();
            metrics.onStep(engine.stepTokens());
            choices.removeIf(choice -> choice.ended);
            choices.forEach(Choice::passTokensOn);
            beginStep();
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The timer ends with the loop and is never cancelled.
    private void setTimer() {
        if (stepping && !timerSet) {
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

    /** Ties the job of one prompt to its part of the answer and to the metrics. */
    private final class Choice implements Job.Listener {
        private final int index;
        private final Leg leg;
        private final Answer answer;
        private final Prompt.Sequence blocks;
        private final int promptTokens;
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
            var prompt = request.prompts().get(index);
            blocks = prompt.blocks();
            promptTokens = blocks.tokens();
            plan = OutputPlan.of(request, settings.engineModel().maxRequestTokens() - promptTokens, random);
            job = engine.submit(prompt, leg.receivedTokens(blocks), plan.tokens(), this);
        }

        @Override
        public void onAdmitted(int cachedTokens) {
            admitted = stepStart;
            metrics.onAdmitted(promptTokens - cachedTokens, admitted - arrival);
            answer.onAdmitted(promptTokens, cachedTokens);
        }

        @Override
        public void onFirstToken() {
            firstToken = stepEnd;
            leg.onPrefilled(blocks);
            metrics.onFirstToken(admitted - arrival, firstToken - admitted);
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
        }

        void abort() {
            ended = true;
            engine.abort(job);
        }

        private void countNewToken() {
            if (generated++ > 0) {
                metrics.onNextToken(stepEnd - latestToken);
            }
            latestToken = stepEnd;
        }
    }
}
