package io.epp.server.recording;

import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.Usage;
import java.util.Objects;

/**
 * What waits in memory to become a line of the trace. Unlike a summary, it holds no headers and no endpoints.
 *
 * @param isListedModel whether the engines list the model's name, so that it is not a client's text
 * @param tenant empty for the default one
 * @param ttftNanos NaN if it was not seen, and likewise the time for each later token
 */
@SuppressWarnings("ArrayRecordComponent") // These are never compared.
record EndedRequest(
        long arrivedAt,
        long endedAt,
        long[] hashes,
        int estimatedTokens,
        int maxOutputTokens,
        int outputEvents,
        Usage usage,
        boolean streamed,
        String model,
        boolean isListedModel,
        String tenant,
        int priority,
        int ttftTargetMillis,
        int tpotTargetMillis,
        double ttftNanos,
        double tpotNanos,
        long status,
        RequestSummary.Ending ending) {
    private static final Usage NO_USAGE = new Usage(-1, -1, -1);
    private static final int FIXED_BYTES = 384;

    static EndedRequest of(RequestSummary summary, long[] hashes, int outputEvents) {
        Request request = summary.request();
        Latency targets = Latency.targetsOf(request);
        return new EndedRequest(
                summary.arrivedAt(),
                summary.endedAt(),
                hashes,
                request.prompt().tokens(),
                request.maxOutputTokens(),
                outputEvents,
                Objects.requireNonNullElse(summary.usage(), NO_USAGE),
                request.streaming(),
                request.model(),
                request.handling().model().aliases().contains(request.model()),
                summary.tenant().equals(Admission.DEFAULT_TENANT) ? "" : summary.tenant(),
                request.priority(),
                millis(targets.ttft()),
                millis(targets.tpot()),
                request.streaming() ? summary.nanosToFirstToken() : Double.NaN,
                summary.nanosPerToken(),
                summary.status(),
                summary.ending());
    }

    long heapBytes() {
        return FIXED_BYTES + (long) Long.BYTES * hashes.length + 2L * model.length() + 2L * tenant.length();
    }

    /** A target that is not set gives 0. */
    private static int millis(double seconds) {
        return seconds > 0 ? (int) Math.max(1, Math.rint(1000 * seconds)) : 0;
    }
}
