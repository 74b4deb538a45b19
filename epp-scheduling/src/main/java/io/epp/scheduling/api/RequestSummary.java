package io.epp.scheduling.api;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What happened to one request, made once when it ends. The times are on the picker's {@link io.epp.datastore.Clock}, and
 * {@link #NEVER} for what did not happen.
 *
 * @param request {@link Request#OPAQUE} if it ended before its body was read
 * @param tenant its fairness id, or else the tenant that flow control queued it under
 * @param firstTokenAt of a response that is not streamed, this is when the whole of it came, except in a replay
 * @param targets the stages that it was given to, in order and with the one that answered last; none if it was refused
 * @param status the engine's, or the picker's own if it refused the request or the engine failed; 0 if there is neither
 * @param usage null if the response gave no counts
 * @param error what went wrong, unless the response was completed
 */
public record RequestSummary(
        Request request,
        String tenant,
        long arrivedAt,
        long pickedAt,
        long firstTokenAt,
        long lastTokenAt,
        long endedAt,
        List<Stage> targets,
        long status,
        @Nullable Usage usage,
        Ending ending,
        @Nullable String error) {

    public static final long NEVER = Long.MIN_VALUE;

    /** The tenant of a request that names none. */
    public static final String DEFAULT_TENANT = "default-flow";

    /** How a request ended. */
    public enum Ending {
        /** The engine's response came to its end, whatever its status. */
        COMPLETED,
        /** The picker turned it away. */
        REFUSED,
        /** The engine could not be reached, broke off, or sent a server's error inside its stream. */
        ENGINE_FAILED,
        /** The client left. Behind a gateway, an engine that breaks off looks the same. */
        CUT_SHORT
    }

    /** Whether an engine worked on it without giving its counts, so that {@link #tokensUsed} estimates them. */
    public boolean lacksUsage() {
        return wasWorkedOn()
                && (usage == null || usage.promptTokens() < 0 || (usage.completionTokens() < 0 && request.generates()));
    }

    /** The engine's counts, with estimates for those that it did not give. A request that was refused, or that only fetches a stored answer, has used none. */
    public Usage tokensUsed(AnswerProgress answer) {
        Usage given = usage != null && request.handling().runsModel() ? usage : new Usage(-1, -1, -1);
        long prompt = wasWorkedOn() ? request.prompt().tokens() : 0;
        long output = !wasWorkedOn() || !request.generates()
                ? 0
                : answer.events() > 0 ? answer.events() : answer.bytes() / Prompt.BYTES_PER_TOKEN;
        SplitObstacle obstacle = request.handling().splitObstacle();
        boolean isOneSequence = obstacle != SplitObstacle.SEVERAL_SEQUENCES && obstacle != SplitObstacle.BATCH;
        long limit = isOneSequence && request.maxOutputTokens() > 0 ? request.maxOutputTokens() : Long.MAX_VALUE;
        return new Usage(
                given.promptTokens() >= 0 ? given.promptTokens() : prompt,
                given.completionTokens() >= 0 ? given.completionTokens() : Math.min(output, limit),
                given.cachedTokens());
    }

    private boolean wasWorkedOn() {
        return !targets.isEmpty()
                && request.handling().runsModel()
                && (status < 400 || (firstTokenAt != NEVER && ending != Ending.COMPLETED));
    }

    public double seconds() {
        return (double) (endedAt - arrivedAt) / 1e9;
    }

    /** From its arrival, so with any wait in a queue. NaN if no token came. */
    public double nanosToFirstToken() {
        return firstTokenAt == NEVER ? Double.NaN : (double) (firstTokenAt - arrivedAt);
    }

    /** The mean for the tokens after the first. NaN unless the response was streamed and its usage counts at least two. */
    public double nanosPerToken() {
        return !request.streaming() || usage == null || usage.completionTokens() < 2 || firstTokenAt == NEVER
                ? Double.NaN
                : (double) (lastTokenAt - firstTokenAt) / (double) (usage.completionTokens() - 1);
    }
}
