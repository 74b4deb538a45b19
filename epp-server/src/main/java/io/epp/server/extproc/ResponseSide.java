package io.epp.server.extproc;

import com.google.protobuf.ByteString;
import io.envoyproxy.envoy.service.ext_proc.v3.HttpBody;
import io.epp.server.request.Exchange;
import io.epp.server.request.GatewayReport;
import io.epp.server.request.Headers;
import io.epp.server.request.PrefillReport;
import io.epp.server.request.Sight;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The response's half of a stream: every message is answered at once, until the end flag or trailers. */
final class ResponseSide {
    private final BodyMode mode;
    private final Exchange exchange;
    private final Outbox outbox;
    private final Sight sight;
    private final ExtProcService service;
    private @Nullable WatchedResponse watched;
    private boolean mayChange;
    private boolean begun;
    private boolean done;

    ResponseSide(BodyMode mode, Sight sight, Exchange exchange, Outbox outbox, ExtProcService service) {
        this.mode = mode;
        this.sight = sight;
        this.exchange = exchange;
        this.outbox = outbox;
        this.service = service;
    }

    boolean hasBegun() {
        return begun;
    }

    void onHeaders(Headers headers, GatewayReport report, boolean endOfStream) {
        begun = true;
        service.warnOfBlindSpots(exchange);
        mayChange = exchange.onResponseHeaders(headers, report) && !endOfStream && mode != BodyMode.NONE;
        List<String> removed = new ArrayList<>(0);
        if (mayChange) {
            removed.add("content-length");
        }
        if (!headers.get(PrefillReport.HEADER).isEmpty()) {
            removed.add(PrefillReport.HEADER);
        }
        outbox.add(Replies.responseHeaders(exchange.addedResponseHeaders(), removed));
        if (endOfStream) {
            var unused = end();
            reportUsage();
        } else if (sight == Sight.FIRST_OUTPUT && watched == null) {
            watched = new WatchedResponse(service, exchange, headers);
            outbox.addToLast(watched.metadata());
        }
    }

    void onBody(HttpBody chunk) {
        if (done && mode == BodyMode.DUPLEX) {
            return;
        }
        ByteString bytes = exchange.onResponseChunk(chunk.getBody());
        if (chunk.getEndOfStream()) {
            bytes = bytes.concat(end());
        } else if (exchange.hasUsageToReport() && endsEvent(chunk.getBody())) {
            // Many clients leave at the last event, and the gateway would then have no reply left to take the usage
            // from.
            bytes = bytes.concat(exchange.onResponseEnd(true));
        }
        if (mode == BodyMode.DUPLEX) {
            Replies.streamBack(bytes, chunk.getEndOfStream(), Replies::responseBody, outbox::add);
        } else {
            outbox.add(mayChange ? Replies.responseBody(Replies.replacing(bytes)) : Replies.RESPONSE_BODY_UNCHANGED);
        }
        reportUsage();
    }

    private static boolean endsEvent(ByteString chunk) {
        return chunk.endsWith(ByteString.copyFromUtf8("\n\n")) || chunk.endsWith(ByteString.copyFromUtf8("\n\r\n"));
    }

    private void reportUsage() {
        Map<String, Map<String, Object>> metadata = exchange.takeUsageMetadata();
        if (!metadata.isEmpty()) {
            outbox.addToLast(Replies.metadataOf(metadata));
        }
    }

    void onTrailers() {
        ByteString rest = watched == null ? end() : ByteString.EMPTY;
        if (mode == BodyMode.DUPLEX && !rest.isEmpty()) {
            Replies.streamBack(rest, false, Replies::responseBody, outbox::add);
        }
        outbox.add(Replies.RESPONSE_TRAILERS_UNCHANGED);
        reportUsage();
    }

    /** Without the body or an access log, this is the only sign that a response has ended. */
    void onStreamEnded() {
        if (watched != null) {
            watched.awaitLog();
            return;
        }
        if (mode == BodyMode.NONE && begun) {
            var unused = end();
        }
        exchange.onClosedByGateway();
    }

    private ByteString end() {
        done = true;
        return exchange.onResponseEnd(mode != BodyMode.NONE);
    }
}
