package io.epp.server.extproc;

import io.envoyproxy.envoy.extensions.filters.http.ext_proc.v3.ProcessingMode.BodySendMode;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.envoyproxy.envoy.service.ext_proc.v3.ProtocolConfiguration;
import io.epp.server.request.Rejection;
import io.epp.server.request.Sight;

/**
 * The modes of one stream.
 *
 * @param announced false if the gateway did not say, so that the modes are a guess
 * @param bodyMayBePartial a buffered body stops at the gateway's buffer limit
 * @param streamsEarly a streamed body comes without waiting for the answer to the headers
 */
record Protocol(
        BodyMode request, BodyMode response, boolean announced, boolean bodyMayBePartial, boolean streamsEarly) {

    static Protocol of(ProcessingRequest first, BodyMode assumed) throws Rejection {
        if (!first.hasProtocolConfig()) {
            return new Protocol(assumed, assumed, false, false, false);
        }
        ProtocolConfiguration config = first.getProtocolConfig();
        return new Protocol(
                BodyMode.of(config.getRequestBodyMode()),
                BodyMode.of(config.getResponseBodyMode()),
                true,
                config.getRequestBodyMode() == BodySendMode.BUFFERED_PARTIAL,
                config.getSendBodyWithoutWaitingForHeaderResponse());
    }

    /** @param hasFirstTokenFilter whether a second filter shows the start of the response */
    Sight sight(boolean hasFirstTokenFilter) {
        return switch (response) {
            case DUPLEX, STREAMED -> Sight.CHUNKS;
            case BUFFERED -> Sight.BUFFERED;
            case NONE -> hasFirstTokenFilter ? Sight.FIRST_OUTPUT : Sight.NONE;
        };
    }

    /** Whether the body can be read while the destination can still be set. */
    boolean showsBodyBeforePick() {
        return request == BodyMode.DUPLEX
                || request == BodyMode.BUFFERED
                || (request == BodyMode.STREAMED && streamsEarly);
    }

    /** Whether the gateway sends the body without waiting for the picker's replies. */
    boolean streamsWhileWaiting() {
        return request == BodyMode.DUPLEX || (request == BodyMode.STREAMED && streamsEarly);
    }
}
