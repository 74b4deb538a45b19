package io.epp.server.extproc;

import io.envoyproxy.envoy.extensions.filters.http.ext_proc.v3.ProcessingMode.BodySendMode;
import io.epp.server.request.Rejection;

/** How the gateway sends a body, which decides what it expects back and when. */
public enum BodyMode {
    /** Chunks flow without waiting for replies; the gateway keeps no copy, so every byte must be sent back. */
    DUPLEX,
    /** One message with the whole body, sent only once the headers are answered. */
    BUFFERED,
    /** One reply for each chunk; replies cannot change headers. */
    STREAMED,
    NONE;

    static BodyMode of(BodySendMode mode) throws Rejection {
        return switch (mode) {
            case FULL_DUPLEX_STREAMED -> DUPLEX;
            case BUFFERED, BUFFERED_PARTIAL -> BUFFERED;
            case STREAMED -> STREAMED;
            case NONE -> NONE;
            default ->
                throw new Rejection(
                        Rejection.Reason.GATEWAY_MISCONFIGURED,
                        "the gateway's ext_proc body mode is not supported; use FULL_DUPLEX_STREAMED");
        };
    }
}
