package io.epp.server.recording;

import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestSummary;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** What an open request keeps for the trace. It is taken when the body is read, since a long prompt is trimmed later. */
public final class Recording {
    /** A block of the trace, in estimated tokens. A shorter match saves an engine nothing. */
    static final int BLOCK_TOKENS = Prompt.MIN_USEFUL_TOKENS;

    /** Records nothing. */
    public static final Recording NONE = new Recording(null, new long[0]);

    private static final int STRIDE = BLOCK_TOKENS / Prompt.BLOCK_TOKENS;

    private final @Nullable TraceRecorder recorder;
    private final long[] hashes;

    private Recording(@Nullable TraceRecorder recorder, long[] hashes) {
        this.recorder = recorder;
        this.hashes = hashes;
    }

    /** The recorder is null if no trace is being recorded. */
    public static Recording begin(@Nullable TraceRecorder recorder, Request request) {
        if (recorder == null
                || !request.generates()
                || request.prompt().sequences().isEmpty()) {
            return NONE;
        }
        Prompt.Sequence first = request.prompt().sequences().get(0);
        // A batch is recorded as one prompt, which can share only the full blocks of its first member.
        boolean isBatch = first.tokens() < request.prompt().tokens();
        long[] hashes = new long[isBatch ? first.tokens() / BLOCK_TOKENS : blocksOf(first.tokens())];
        long scope = request.cacheScope();
        Arrays.setAll(hashes, block -> scope ^ first.hash(Math.min((block + 1) * STRIDE, first.blocks()) - 1));
        return new Recording(recorder, hashes);
    }

    static int blocksOf(int tokens) {
        return (tokens - 1) / BLOCK_TOKENS + 1;
    }

    public long heapBytes() {
        return (long) Long.BYTES * hashes.length;
    }

    /**
     * Hands the request to the recorder, unless it was turned down as malformed and so cost no engine any work.
     *
     * @param outputEvents how many events of output were seen
     */
    public void finish(RequestSummary summary, int outputEvents) {
        boolean isClientsError = summary.status() / 100 == 4 && summary.status() != 429;
        if (recorder != null && !isClientsError) {
            recorder.add(EndedRequest.of(summary, hashes, outputEvents));
        }
    }
}
