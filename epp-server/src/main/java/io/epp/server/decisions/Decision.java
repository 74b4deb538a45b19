package io.epp.server.decisions;

import io.epp.datastore.EndpointSpec;
import io.epp.scheduling.Explanation;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.scheduling.api.Usage;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * One request's scheduling, with no word of its prompt.
 *
 * @param endpoint null if it was refused
 * @param predictedTokens in the engine's tokens if those were known and else estimated, as is {@code promptTokens}
 * @param isRankGuessed whether the engine chose the rank itself
 * @param skippedSplit why it ran on decode alone although the policy would have split it
 * @param waitedSeconds in flow control and at gates
 * @param predicted from the pick on, like the outcome's measured times
 */
public record Decision(
        Instant time,
        String requestId,
        String model,
        int priority,
        int promptTokens,
        int predictedTokens,
        @Nullable EndpointSpec endpoint,
        @Nullable EndpointSpec prefill,
        boolean isRankGuessed,
        @Nullable SplitObstacle skippedSplit,
        List<Explanation> profiles,
        double waitedSeconds,
        Latency targets,
        Latency predicted,
        AtomicReference<@Nullable Outcome> outcome) {
    private static final int MAX_ID_CHARS = 200;

    /** As much of a request's id as is kept. */
    public static String shortened(String requestId) {
        return requestId.substring(0, Math.min(requestId.length(), MAX_ID_CHARS));
    }

    /** The status is 0 if no answer began, and the counts are the engine's. */
    public record Outcome(
            long status, @Nullable String error, @Nullable Usage usage, double seconds, Latency measured) {}
}
