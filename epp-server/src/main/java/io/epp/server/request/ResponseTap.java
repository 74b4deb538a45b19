package io.epp.server.request;

import com.google.common.primitives.Ints;
import com.google.protobuf.ByteString;
import io.epp.scheduling.RequestProgress;
import io.epp.scheduling.api.Usage;
import io.epp.server.body.response.FirstOutput;
import io.epp.server.body.response.GrpcUsageReader;
import io.epp.server.body.response.ModelRestorer;
import io.epp.server.body.response.StreamEnd;
import io.epp.server.body.response.UsageReader;
import io.epp.server.metrics.RequestRecord;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Reads a response as it passes, and puts the client's model name back after a rewrite. */
final class ResponseTap {
    /** The model that the client named, and the one that the engine was asked for instead. */
    record Rewrite(String from, String to) {}

    /**
     * What the request says of its response.
     *
     * @param hasLastEvent whether its API closes a stream with a known event
     * @param isGrpc whether it is a call of vLLM's gRPC method Generate
     * @param rewrite null if the model was left as it was
     */
    record Expected(
            boolean streaming,
            boolean hidesReasoning,
            boolean hasLastEvent,
            boolean isGrpc,
            @Nullable Rewrite rewrite) {
        static final Expected NOTHING = new Expected(false, false, false, false, null);

        Expected withoutRewrite() {
            return new Expected(streaming, hidesReasoning, hasLastEvent, isGrpc, null);
        }
    }

    /** The usual sizes of a token's event. The first may be far larger, as when it echoes the prompt, or be cut by a write. */
    private static final int SMALLEST_EVENT = 100;

    private static final int LARGEST_EVENT = 400;

    private final RequestProgress progress;
    private final RequestRecord record;
    private final boolean needsLastEvent;
    private final UsageReader usage;
    private final FirstOutput firstOutput;
    private final @Nullable ModelRestorer restorer;

    /** In the last chunk that had the start of an event; 0 before that. */
    private int bytesPerEvent;

    ResponseTap(Headers response, Expected expected, RequestProgress progress, RequestRecord record) {
        boolean streaming = expected.streaming();
        Rewrite rewrite = expected.rewrite();
        this.progress = progress;
        this.record = record;

        String type = response.get("content-type");
        needsLastEvent =
                expected.hasLastEvent() && type.toLowerCase(Locale.ROOT).contains("text/event-stream");
        usage = expected.isGrpc()
                ? new GrpcUsageReader()
                : UsageReader.of(type, response.get("content-encoding"), streaming);
        firstOutput = new FirstOutput(type, response.get("content-encoding"), expected.hidesReasoning());
        restorer = rewrite == null || response.isEncoded()
                ? null
                : ModelRestorer.of(rewrite.to(), rewrite.from(), type, streaming);
        record.onResponseStatus(response.number(":status"));
    }

    boolean changesBody() {
        return restorer != null;
    }

    /** Call with each chunk before {@link #pass}. It is true at most once. */
    boolean hasFirstOutput(ByteString chunk) {
        return firstOutput.isIn(chunk);
    }

    ByteString pass(ByteString chunk, long start) {
        int eventsBefore = events();
        usage.accept(chunk);
        ByteString passed = restorer == null ? chunk : restorer.accept(chunk);
        if (firstOutput.hasCome()) {
            record.onOutput(!progress.hasOutput(), progress.onOutput(start, events() - eventsBefore));
        }
        progress.onBytes(chunk.size());
        if (events() > eventsBefore) {
            bytesPerEvent =
                    Ints.constrainToRange(chunk.size() / (events() - eventsBefore), SMALLEST_EVENT, LARGEST_EVENT);
        }
        record.onResponseChunk(chunk.size(), start);
        return passed;
    }

    private int events() {
        StreamEnd end = usage.streamEnd();
        return end == null ? 0 : end.events();
    }

    /** Gives the token counts, if the response had any. */
    @Nullable
    Usage finish() {
        Usage counts = usage.finish();
        StreamEnd end = usage.streamEnd();
        if (end != null) {
            end.finish();
        }
        if (usage.failed()) {
            record.onUnreadableUsage();
        }
        return counts;
    }

    /** The body had that many bytes in all. Those that were not seen are taken to be events like the last one that was. */
    void onUnseenBytes(long total) {
        long unseen = Math.max(0, total - progress.bytes());
        progress.onUnseen(unseen, bytesPerEvent == 0 || !progress.hasOutput() ? 0 : unseen / bytesPerEvent);
        record.onUnseenBytes(unseen);
    }

    /** Like {@link #finish}, for a body whose end was not seen. A count of the output in an early event is not the final one. */
    @Nullable
    Usage finishUnseen() {
        progress.onUnseen(0, 0);
        Usage early = usage.finish();
        return early == null ? null : new Usage(early.promptTokens(), -1, early.cachedTokens());
    }

    /** Null unless there has been an error event. */
    StreamEnd.@Nullable Fault fault() {
        StreamEnd end = usage.streamEnd();
        return end == null ? null : end.fault();
    }

    String responseId() {
        return usage.responseId();
    }

    boolean hasLastEvent() {
        StreamEnd end = usage.streamEnd();
        return end != null && end.hasLastEvent();
    }

    boolean lacksLastEvent() {
        return needsLastEvent && !usage.failed() && !hasLastEvent();
    }

    /** The bytes not yet passed on, which only a response cut off inside the model's name has. */
    ByteString heldBack() {
        return restorer == null ? ByteString.EMPTY : restorer.finish();
    }

    void abandon() {
        usage.finish();
    }
}
