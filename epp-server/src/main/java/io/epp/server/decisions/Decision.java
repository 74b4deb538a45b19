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
 * @param id counts the pool's decisions, since a request's id may be missing or repeated
 * @param endpoint null if it was refused
 * @param predictedTokens in the engine's tokens if those were known and else estimated, as is {@code promptTokens}
 * @param isRankGuessed whether the engine chose the rank itself
 * @param skippedSplit why it ran on decode alone although the policy would have split it
 * @param earlierAttempts the picks that were given up for this one, oldest first
 * @param waitedSeconds in flow control and at gates
 * @param predicted from the pick on, like the outcome's measured times
 */
public record Decision(
        long id,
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
        List<Attempt> earlierAttempts,
        double waitedSeconds,
        Latency targets,
        Latency predicted,
        AtomicReference<@Nullable Outcome> outcome) {
    private static final int MAX_ID_CHARS = 200;

    /** As much of a request's id as is kept. */
    public static String shortened(String requestId) {
        return requestId.substring(0, Math.min(requestId.length(), MAX_ID_CHARS));
    }

    /** A pick that failed, so that the request was scheduled again. */
    public record Attempt(EndpointSpec endpoint, @Nullable EndpointSpec prefill, String error) {}

    /** The status is 0 if no answer began, and the counts are the engine's. */
    public record Outcome(
            long status, @Nullable String error, @Nullable Usage usage, double seconds, Latency measured) {}
}
