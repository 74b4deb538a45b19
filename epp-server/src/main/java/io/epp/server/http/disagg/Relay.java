package io.epp.server.http.disagg;

import com.google.protobuf.ByteString;
import io.epp.datastore.Health.Outcome;
import io.epp.server.body.response.CachedTokensEditor;
import io.epp.server.body.response.FirstOutput;
import io.epp.server.body.response.StreamEnd;
import io.epp.server.body.response.UsageReader;
import io.epp.server.http.Reply;
import io.epp.server.request.Blame;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpStatusClass;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Passes an engine's answer to the client. It can hold back the start, so that a failure there can still be retried. */
final class Relay {
    /** Leaves decode's own count of cached tokens as it is. */
    static final long NO_FIGURE = -1;

    /** Keep-alives and announcements are meant to arrive early, so they are held only this long, and only this many bytes. */
    private static final long HOLD_MILLIS = 1000;

    private static final int MAX_HELD_BYTES = 8192;

    private final Reply reply;
    private final Routing routing;
    private final HttpResponseStatus status;
    private final HttpHeaders headers;
    private final Runnable onBegun;
    private final @Nullable CachedTokensEditor cachedTokens;
    private final FirstOutput firstOutput;
    private ByteString held = ByteString.EMPTY;
    private @Nullable UsageReader heldEvents;
    private @Nullable Future<?> holdTimer;
    private boolean begun;

    /** Decode counts what it was handed as cached, so a figure of prefill's that is not negative replaces its own. */
    Relay(
            Reply reply,
            Routing routing,
            HttpResponseStatus status,
            HttpHeaders headers,
            long prefillCachedTokens,
            Runnable onBegun) {
        this.reply = reply;
        this.routing = routing;
        this.status = status;
        this.headers = headers;
        this.onBegun = onBegun;
        firstOutput = new FirstOutput(headers.get("content-type", ""), headers.get("content-encoding", ""));
        cachedTokens = prefillCachedTokens < 0 || headers.contains("content-encoding")
                ? null
                : new CachedTokensEditor(
                        prefillCachedTokens, headers.get("content-type", "").contains("text/event-stream"));
    }

    void holdUntilOutput() {
        heldEvents = UsageReader.of(headers.get("content-type", ""), headers.get("content-encoding", ""), false);
    }

    boolean hasBegun() {
        return begun;
    }

    /**
     * Looks at a chunk before it is passed. Gives the engine's failure if the held start is an error event, and else null.
     *
     * @param untilOutput whether {@link #hasOutput} will be asked
     */
    @Nullable
    Outcome watch(ByteString chunk, boolean untilOutput) {
        if (untilOutput || heldEvents != null) {
            var unused = firstOutput.isIn(chunk);
        }
        if (heldEvents == null) {
            return null;
        }
        heldEvents.accept(chunk);
        StreamEnd end = heldEvents.streamEnd();
        StreamEnd.Fault fault = end == null ? null : end.fault();
        return fault == null ? null : Blame.ofEvent(fault, hasOutput());
    }

    /** Whether a chunk that was watched held more than keep-alives and announcements. */
    boolean hasOutput() {
        return firstOutput.hasCome();
    }

    /** Whether the answer is a held stream that has had no output, no error and no last event. */
    boolean endsTooEarly() {
        StreamEnd end = heldEvents == null ? null : heldEvents.streamEnd();
        if (end != null) {
            end.finish();
        }
        return end != null && !end.hasLastEvent() && end.fault() != StreamEnd.Fault.CLIENT;
    }

    /** Sends the status and what was held, if that has not happened. */
    void begin() {
        if (!begun) {
            begun = true;
            ByteString start = held;
            discard();
            onBegun.run();
            if (routing.onResponseHead(status.code(), headers) || cachedTokens != null) {
                headers.remove("content-length");
            }
            reply.head(status, headers);
            send(start);
        }
    }

    void pass(ByteString chunk) {
        if (heldEvents == null || hasOutput() || held.size() + chunk.size() > MAX_HELD_BYTES) {
            begin();
            send(chunk);
            return;
        }
        held = held.concat(chunk);
        if (holdTimer == null) {
            holdTimer = reply.loop().schedule(() -> reply.attempt(this::begin), HOLD_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    private void send(ByteString chunk) {
        if (!chunk.isEmpty()) {
            reply.chunk(routing.onResponseChunk(cachedTokens == null ? chunk : cachedTokens.accept(chunk)));
        }
    }

    void end() {
        begin();
        reply.chunk(routing.onResponseEnd());
        reply.end();
    }

    /** Drops what is held. */
    void discard() {
        held = ByteString.EMPTY;
        if (heldEvents != null) {
            var unused = heldEvents.finish();
            heldEvents = null;
        }
        if (holdTimer != null) {
            holdTimer.cancel(false);
        }
    }

    boolean isSuccess() {
        return status.codeClass() == HttpStatusClass.SUCCESS;
    }
}
