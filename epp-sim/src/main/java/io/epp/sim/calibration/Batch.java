package io.epp.sim.calibration;

import io.epp.scheduling.api.Prompt;
import io.epp.sim.engine.Engine;
import io.epp.sim.engine.EngineModel;
import io.epp.sim.engine.EnginePrompt;
import io.epp.sim.engine.Job;
import io.epp.sim.workload.Text;
import java.util.random.RandomGenerator;

/** Prompts of one length that are sent together to an idle engine, which has none of them cached. */
record Batch(int prompts, int promptTokens) {
    static final int OUTPUT_TOKENS = 32;

    /**
     * How long a batch took, in nanoseconds.
     *
     * @param prefill until every prompt had its first token
     * @param decode from then until the last token
     */
    record Times(double prefill, double decode) {}

    private record UniquePrompt(Prompt.Sequence blocks, Text text) implements EnginePrompt {
        UniquePrompt(Text text) {
            this(text.toPrompt().sequences().get(0), text);
        }

        @Override
        public int[] tokenIds(int from, int to) {
            return text.tokenIds(from, to);
        }
    }

    /** Runs the batch on a simulated engine, in virtual time. */
    Times simulate(EngineModel model, RandomGenerator noise) {
        var engine = new Engine(model, noise, null);
        var firstTokens = new FirstTokens();
        for (int prompt = 0; prompt < prompts; prompt++) {
            engine.submit(new UniquePrompt(Text.EMPTY.then(prompt, promptTokens)), 0, OUTPUT_TOKENS, firstTokens);
        }
        long prefill = 0;
        long now = 0;
        while (engine.hasWork()) {
            now += engine.beginStep();
            prefill = firstTokens.count < prompts ? now : prefill;
            engine.endStep();
        }
        return new Times((double) prefill, (double) (now - prefill));
    }

    private static final class FirstTokens implements Job.Listener {
        private int count;

        @Override
        public void onAdmitted(int cachedTokens) {}

        @Override
        public void onFirstToken() {
            count++;
        }

        @Override
        public void onFinished() {}
    }
}
