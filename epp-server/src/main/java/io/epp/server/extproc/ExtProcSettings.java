package io.epp.server.extproc;

import io.epp.server.request.Headers;
import java.time.Duration;

/**
 * How to talk to the gateway.
 *
 * @param assumedMode for a gateway that does not announce its body mode
 * @param bodyWait how long such a gateway has to begin the body
 * @param batchDelay the longest that a busy loop sleeps to gather chunks
 * @param destinationKey the header, and the metadata key in {@code destinationNamespace}
 */
public record ExtProcSettings(
        BodyMode assumedMode,
        Duration bodyWait,
        Duration batchDelay,
        String destinationKey,
        String destinationNamespace,
        boolean honoursSubset,
        boolean emitsScores) {
    public static final String LB_NAMESPACE = "envoy.lb";
    static final String RETRY_NAMESPACE = "epp.retry";

    public static final ExtProcSettings DEFAULTS = new ExtProcSettings(
            BodyMode.DUPLEX,
            Duration.ofSeconds(10),
            Duration.ofMillis(2),
            Headers.DESTINATION,
            LB_NAMESPACE,
            true,
            false);
}
