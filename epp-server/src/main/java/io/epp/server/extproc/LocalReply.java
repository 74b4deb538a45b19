package io.epp.server.extproc;

import io.envoyproxy.envoy.service.ext_proc.v3.HttpBody;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;

/**
 * An answer that another of the gateway's filters gave, such as a 401 or a 429. It passes untouched. In duplex mode the
 * gateway keeps no copy, so its body is sent back.
 */
record LocalReply(BodyMode mode, Outbox outbox) {
    static boolean isPartOfOne(ProcessingRequest message) {
        return message.hasResponseHeaders() || message.hasResponseBody() || message.hasResponseTrailers();
    }

    /** What is left of the request has no way to go, and gets no reply. */
    void pass(ProcessingRequest message) {
        if (message.hasResponseHeaders()) {
            outbox.add(Replies.RESPONSE_HEADERS_UNCHANGED);
        } else if (message.hasResponseTrailers()) {
            outbox.add(Replies.RESPONSE_TRAILERS_UNCHANGED);
        } else if (message.hasResponseBody() && mode == BodyMode.DUPLEX) {
            HttpBody chunk = message.getResponseBody();
            Replies.streamBack(chunk.getBody(), chunk.getEndOfStream(), Replies::responseBody, outbox::add);
        } else if (message.hasResponseBody()) {
            outbox.add(Replies.RESPONSE_BODY_UNCHANGED);
        }
    }
}
