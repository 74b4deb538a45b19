package io.epp.sim.calibration;

import io.epp.sim.engine.EngineModel;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.function.ToDoubleFunction;
import java.util.stream.Stream;

/**
 * A run of batches on one engine, and its result.
 *
 * @param batches how many were timed, of those that were planned
 */
public record Calibration(Fit fit, int batches, int plannedBatches) {
    public static final int MIN_PROMPT_TOKENS = 256;

    private static final int ROUNDS = 3;
    private static final int SHORT_PROMPT_TOKENS = 32;
    private static final int MAX_PROMPTS = 32;

    /** Runs one batch to its end. */
    interface Timer {
        Batch.Times time(Batch batch) throws CalibrationException, TimeoutException, InterruptedException;
    }

    /**
     * Times each batch three times and fits the medians. If time runs out after the first round, it fits what it has.
     *
     * @param sizes the engine's memory and limits; its step times are not used
     */
    public static Calibration of(LiveEngine engine, EngineModel sizes, int maxPromptTokens, Consumer<String> onProgress)
            throws CalibrationException, InterruptedException {
        return run(engine::time, sizes, maxPromptTokens, onProgress);
    }

    static Calibration run(Timer timer, EngineModel sizes, int maxPromptTokens, Consumer<String> onProgress)
            throws CalibrationException, InterruptedException {
        List<Batch> plan = plan(sizes, maxPromptTokens);
        Map<Batch, List<Batch.Times>> samples = new LinkedHashMap<>();
        int planned = ROUNDS * plan.size();
        int done = 0;
        try {
            // An engine's first request is slow, and so is this process's.
            timer.time(plan.get(0));
            for (; done < planned; done++) {
                onProgress.accept("batch " + (done + 1) + " of " + planned);
                Batch batch = plan.get(done % plan.size());
                Batch.Times times = timer.time(batch);
                samples.computeIfAbsent(batch, unused -> new ArrayList<>()).add(times);
            }
        } catch (TimeoutException e) {
            if (done < plan.size()) {
                throw new CalibrationException("time ran out after " + done + " of the " + plan.size()
                        + " batches that a fit needs; raise --time-limit or lower --max-prompt-tokens");
            }
        }
        Map<Batch, Batch.Times> medians = new LinkedHashMap<>();
        samples.forEach((batch, times) -> medians.put(
                batch, new Batch.Times(median(times, Batch.Times::prefill), median(times, Batch.Times::decode))));
        return new Calibration(Fit.of(sizes, medians), done, planned);
    }

    /**
     * Single prompts of rising length tell the cost of a token from that of attention. Many short prompts, then many long
     * ones, tell the cost of a step from that of reading KV. No batch needs more than half the KV memory.
     */
    private static List<Batch> plan(EngineModel sizes, int maxPromptTokens) throws CalibrationException {
        int room = sizes.kvTokens() / 2;
        int longest = Math.min(maxPromptTokens, Math.min(sizes.maxRequestTokens(), room) - Batch.OUTPUT_TOKENS);
        if (longest < MIN_PROMPT_TOKENS) {
            throw new CalibrationException("the engine's context or KV cache is too small to measure with prompts of "
                    + MIN_PROMPT_TOKENS + " tokens");
        }
        int many = Math.min(
                Math.min(MAX_PROMPTS, sizes.maxSequences()), room / (SHORT_PROMPT_TOKENS + Batch.OUTPUT_TOKENS));
        int few = Math.max(1, many / 4);
        int together = (int) Math.min(room - many * Batch.OUTPUT_TOKENS, 4L * longest);
        return Stream.of(
                        new Batch(1, SHORT_PROMPT_TOKENS),
                        new Batch(1, longest / 8),
                        new Batch(1, longest / 3),
                        new Batch(1, longest),
                        new Batch(few, SHORT_PROMPT_TOKENS),
                        new Batch(many, SHORT_PROMPT_TOKENS),
                        new Batch(few, Math.min(longest, together / few)),
                        new Batch(many, Math.min(longest, together / many)))
                .distinct()
                .toList();
    }

    /** Of two it takes the lower, since a disturbance only ever adds time. */
    private static double median(List<Batch.Times> samples, ToDoubleFunction<Batch.Times> phase) {
        return samples.stream().mapToDouble(phase).sorted().toArray()[(samples.size() - 1) / 2];
    }
}
