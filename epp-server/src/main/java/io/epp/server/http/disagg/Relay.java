package io.epp.server.http.disagg;

import com.google.protobuf.ByteString;
import io.epp.server.body.response.CachedTokensEditor;
import io.epp.server.body.response.FirstOutput;
import io.epp.server.http.Reply;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpStatusClass;
import org.jspecify.annotations.Nullable;

/** Passes an engine's answer to the client. */
final class Relay {
    /** Leaves decode's own count of cached tokens as it is. */
    static final long NO_FIGURE = -1;

    private final Reply reply;
    private final Routing routing;
    private final HttpResponseStatus status;
    private final HttpHeaders headers;
    private final @Nullable CachedTokensEditor cachedTokens;
    private final FirstOutput firstOutput;
    private boolean begun;

    /** Decode counts what it was handed as cached, so a figure of prefill's that is not negative replaces its own. */
    Relay(Reply reply, Routing routing, HttpResponseStatus status, HttpHeaders headers, long prefillCachedTokens) {
        this.reply = reply;
        this.routing = routing;
        this.status = status;
        this.headers = headers;
        firstOutput = new FirstOutput(headers.get("content-type", ""), headers.get("content-encoding", ""));
        cachedTokens = prefillCachedTokens < 0 || headers.contains("content-encoding")
                ? null
                : new CachedTokensEditor(
                        prefillCachedTokens, headers.get("content-type", "").contains("text/event-stream"));
    }

    boolean hasBegun() {
        return begun;
    }

    void watchForOutput(ByteString chunk) {
        var unused = firstOutput.isIn(chunk);
    }

    /** Whether a chunk that was watched held more than keep-alives and announcements. */
    boolean hasOutput() {
        return firstOutput.hasCome();
    }

    /** Sends the status, if that has not happened. */
    void begin() {
        if (!begun) {
            begun = true;
            if (routing.onResponseHead(status.code(), headers) || cachedTokens != null) {
                headers.remove("content-length");
            }
            reply.head(status, headers);
        }
    }

    void pass(ByteString chunk) {
        begin();
        reply.chunk(routing.onResponseChunk(cachedTokens == null ? chunk : cachedTokens.accept(chunk)));
    }

    void end() {
        begin();
        reply.chunk(routing.onResponseEnd());
        reply.end();
    }

    boolean isSuccess() {
        return status.codeClass() == HttpStatusClass.SUCCESS;
    }
}
