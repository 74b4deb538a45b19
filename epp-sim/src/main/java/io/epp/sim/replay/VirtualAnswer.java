package io.epp.sim.replay;

import io.epp.scheduling.Lease;
import io.epp.scheduling.RequestProgress;
import io.epp.scheduling.api.AnswerProgress;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.RequestSummary.Ending;
import io.epp.scheduling.api.Usage;
import io.epp.sim.engine.EnginePrompt;
import io.epp.sim.engine.Job;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** One request on its simulated engines. It tells the picker what a real answer's stream would. */
final class VirtualAnswer implements Job.Listener, AnswerProgress {
    private final VirtualEngine decoder;
    private final Lease lease;
    private final RequestProgress progress;
    private final int outputTokens;
    private final Consumer<RequestSummary> onEnded;
    private @Nullable Job job;
    private boolean isEvicted;

    /** Of the engine that computes the prompt; negative until that has admitted it. */
    private int cached = -1;

    VirtualAnswer(
            VirtualEngine decoder,
            Lease lease,
            RequestProgress progress,
            int outputTokens,
            Consumer<RequestSummary> onEnded) {
        this.decoder = decoder;
        this.lease = lease;
        this.progress = progress;
        this.outputTokens = outputTokens;
        this.onEnded = onEnded;
        lease.follow(this);
    }

    void runWhole(EnginePrompt prompt) {
        job = decoder.engine().submit(prompt, 0, outputTokens, this);
    }

    /** The listener is given the time at which the prefill has ended. */
    void prefillOn(VirtualEngine prefiller, EnginePrompt prompt, LongConsumer onPrefilled) {
        prefiller.engine().submit(prompt, 0, 1, new Job.Listener() {
            @Override
            public void onAdmitted(int cachedTokens) {
                cached = cachedTokens;
            }

            @Override
            public void onFirstToken() {}

            @Override
            public void onFinished() {
                onPrefilled.accept(prefiller.now());
            }
        });
    }

    void decodeAfterPrefill(EnginePrompt prompt) {
        if (!isEvicted) {
            job = decoder.engine().submit(prompt, prompt.blocks().tokens(), outputTokens, this);
        }
    }

    /** A prefill leg that is under way runs to its end. */
    void evict() {
        isEvicted = true;
        if (job != null) {
            decoder.engine().abort(job);
        }
        onEnded.accept(progress.finish(Ending.REFUSED, null, "evicted", decoder.now()));
    }

    @Override
    public void onAdmitted(int cachedTokens) {
        cached = cached < 0 ? cachedTokens : cached;
    }

    @Override
    public void onFirstToken() {
        progress.onStatus(200);
        progress.onOutput(decoder.now(), 1);
        if (lease.request().streaming()) {
            lease.onFirstChunk();
        }
    }

    @Override
    public void onFinished() {
        progress.onOutput(decoder.now(), outputTokens - 1);
        var usage = new Usage(lease.request().prompt().tokens(), outputTokens, cached);
        onEnded.accept(progress.finish(Ending.COMPLETED, usage, null, decoder.now()));
    }

    @Override
    public int events() {
        return job == null ? 0 : decoder.engine().generatedTokens(job);
    }

    @Override
    public long firstAt() {
        return progress.firstAt();
    }

    @Override
    public long lastAt() {
        return decoder.lastStepEnd();
    }
}
