package io.epp.server.decisions;

import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Usage;
import org.jspecify.annotations.Nullable;

/** One endpoint's totals, since it joined and over the last minute. Any thread. */
public final class Traffic {
    private static final double KEPT_EACH_TIME = 0.95;

    /** An engine that does not say may have cached the prompt before this picker started. */
    private static final double CHANCE_THAT_UNSEEN_IS_NEW = 0.1;

    private enum Count {
        REQUESTS,
        PROMPT_TOKENS,
        CACHED_TOKENS
    }

    private final MinuteCounts<Count> recent = new MinuteCounts<>(Count.class);
    private long requests;
    private long promptTokens;
    private long cachedTokens;
    private double newPrompts;
    private long predictions;
    private double predicted;
    private double delivered;

    /**
     * The counts at one moment.
     *
     * @param promptTokens of the answers that said how many were cached
     * @param newPrompts answered prompts that must have added to the engine's cache
     * @param deliveredShare of the recently predicted cache hits; NaN without any
     */
    public record Totals(
            long requests,
            long promptTokens,
            long cachedTokens,
            long newPrompts,
            long predictions,
            double deliveredShare) {}

    public synchronized Totals totals() {
        return new Totals(requests, promptTokens, cachedTokens, (long) newPrompts, predictions, delivered / predicted);
    }

    /** The counts of the last minute. A request counts when it is routed, and its tokens count when it ends. */
    public record LastMinute(long requests, long promptTokens, long cachedTokens) {}

    public synchronized LastMinute lastMinute(long now) {
        return new LastMinute(
                recent.sum(Count.REQUESTS, now),
                recent.sum(Count.PROMPT_TOKENS, now),
                recent.sum(Count.CACHED_TOKENS, now));
    }

    synchronized void onRequest(long now) {
        requests++;
        recent.add(Count.REQUESTS, 1, now);
    }

    /** The picker's tokens are an estimate, so the two are compared as shares of the prompt. For media it is too rough. */
    synchronized void onAnswered(Decision decision, boolean hasMedia, @Nullable Usage usage, long now) {
        if (usage == null || usage.promptTokens() <= 0 || usage.cachedTokens() < 0) {
            boolean unseen = decision.promptTokens() - decision.predictedTokens() >= Prompt.MIN_USEFUL_TOKENS;
            newPrompts += unseen ? CHANCE_THAT_UNSEEN_IS_NEW : 0;
            return;
        }
        promptTokens += usage.promptTokens();
        cachedTokens += usage.cachedTokens();
        recent.add(Count.PROMPT_TOKENS, usage.promptTokens(), now);
        recent.add(Count.CACHED_TOKENS, usage.cachedTokens(), now);
        double cached = (double) usage.cachedTokens() / (double) usage.promptTokens() * decision.promptTokens();
        if (decision.predictedTokens() >= Prompt.MIN_USEFUL_TOKENS && !hasMedia) {
            predictions++;
            predicted = predicted * KEPT_EACH_TIME + 1;
            delivered = delivered * KEPT_EACH_TIME + Math.min(1, cached / decision.predictedTokens());
        }
        newPrompts += decision.promptTokens() - cached >= Prompt.MIN_USEFUL_TOKENS ? 1 : 0;
    }
}
