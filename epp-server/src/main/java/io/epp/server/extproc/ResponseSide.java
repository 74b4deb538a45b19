package io.epp.server.extproc;

import io.envoyproxy.envoy.service.ext_proc.v3.HttpBody;
import io.epp.server.routing.Exchange;
import io.epp.server.routing.Headers;
import io.epp.server.routing.SubsetHint;
import org.jspecify.annotations.Nullable;

/** The response's half of a stream: everything is answered at once and unchanged, until the end flag or trailers. */
final class ResponseSide {
    private final BodyMode mode;
    private final Exchange exchange;
    private final Outbox outbox;
    private boolean done;

    ResponseSide(BodyMode mode, Exchange exchange, Outbox outbox) {
        this.mode = mode;
        this.exchange = exchange;
        this.outbox = outbox;
    }

    void onHeaders(Headers headers, @Nullable SubsetHint served, boolean endOfStream) {
        outbox.add(Replies.RESPONSE_HEADERS);
        if (served != null) {
            exchange.onServedBy(served);
        }
        exchange.onResponseHeaders(headers);
        endIf(endOfStream);
    }

    void onBody(HttpBody chunk) {
        if (mode != BodyMode.DUPLEX) {
            outbox.add(Replies.RESPONSE_BODY_UNCHANGED);
        } else if (!done) {
            Replies.streamBack(chunk.getBody(), chunk.getEndOfStream(), Replies::responseBody, outbox::add);
        }
        exchange.onResponseChunk(chunk.getBody());
        endIf(chunk.getEndOfStream());
    }

    void onTrailers() {
        outbox.add(Replies.RESPONSE_TRAILERS_UNCHANGED);
        endIf(true);
    }

    private void endIf(boolean endOfStream) {
        if (endOfStream && !done) {
            done = true;
            exchange.onResponseEnd();
        }
    }
}
