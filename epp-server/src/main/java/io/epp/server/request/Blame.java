package io.epp.server.request;

import io.epp.datastore.Health.Outcome;
import io.epp.server.body.response.StreamEnd;
import org.jspecify.annotations.Nullable;

/** Says what an answer shows of the engine that gave it. Null stands for nothing, as with a client's error. */
public final class Blame {
    private Blame() {}

    /** For a status of 400 or more. */
    public static @Nullable Outcome ofStatus(long status) {
        return status < 400 ? null : of(StreamEnd.faultOf(status), Outcome.SERVER_ERROR);
    }

    /** Once there has been output, an engine can no longer claim that it refused before any work. */
    public static @Nullable Outcome ofEvent(StreamEnd.Fault fault, boolean hadOutput) {
        return hadOutput && fault == StreamEnd.Fault.BUSY ? Outcome.ERROR_EVENT : of(fault, Outcome.ERROR_EVENT);
    }

    private static @Nullable Outcome of(StreamEnd.Fault fault, Outcome ifServers) {
        return switch (fault) {
            case CLIENT -> null;
            case BUSY -> Outcome.BUSY;
            case SERVER -> ifServers;
        };
    }

    /**
     * For an error that Envoy or our sidecar may have made itself.
     *
     * @param details Envoy's {@code response.code_details}, or empty
     */
    static @Nullable Outcome ofResponse(Headers response, String details) {
        if (!details.isEmpty() && !details.equals("via_upstream")) {
            return ofEnvoy(details);
        }
        String dropped = response.get(Headers.DROPPED_REASON);
        if (dropped.equals(Rejection.Reason.UNREACHABLE.dropped)) {
            return Outcome.UNREACHABLE;
        }
        if (dropped.equals(Rejection.Reason.BAD_GATEWAY.dropped)) {
            return Outcome.BROKEN_OFF;
        }
        Outcome outcome = ofStatus(response.number(":status"));
        return dropped.isEmpty() || outcome == Outcome.BUSY ? outcome : null;
    }

    /** Envoy's own limits, timeouts and filters say nothing of the engine. */
    private static @Nullable Outcome ofEnvoy(String details) {
        if (!details.startsWith("upstream_reset") || details.contains("overflow") || details.contains("local_")) {
            return null;
        }
        return details.contains("connection_failure") || details.contains("connection_timeout")
                ? Outcome.UNREACHABLE
                : Outcome.BROKEN_OFF;
    }
}
