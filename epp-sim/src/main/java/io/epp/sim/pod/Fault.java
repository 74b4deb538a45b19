package io.epp.sim.pod;

import java.util.Arrays;
import java.util.Locale;

/** A way in which a simulated engine is broken. Routes that a fault does not mention are served as usual. */
public enum Fault {
    NONE,
    /** Every new generation gets a 500. */
    SERVER_ERROR,
    /**
     * An answer fails in place of its next token, as when vLLM's engine core dies. A stream has an error event under
     * its 200, except on the Responses API, where vLLM closes the connection. An answer that is not streamed is a 500.
     */
    ERROR_EVENT,
    /**
     * After its next token, a stream ends as valid HTTP but without its last event. An answer that is not streamed has
     * its connection closed.
     */
    CUT_STREAM,
    /** After an answer's next token, its connection is reset. */
    RESET,
    /**
     * No step runs. A new stream still gets its headers, and new requests wait without showing in the metrics. All
     * requests go on when the fault ends.
     */
    PAUSED,
    /** No step runs and no request is answered, not even a scrape, though connections are accepted. */
    FROZEN,
    /** Like {@link #PAUSED}, and {@code vllm:engine_sleep_state} says that the engine is not awake. */
    ASLEEP,
    /** Every new generation gets the 503 of a full queue. */
    BUSY,
    /** The port is closed, and so are its connections. */
    REFUSING,
    /** A scrape is not answered. */
    METRICS_HANG;

    /**
     * Reads a name such as {@code server-error}.
     *
     * @throws IllegalArgumentException listing the names
     */
    public static Fault named(String name) {
        return Arrays.stream(values())
                .filter(fault -> fault.label().equalsIgnoreCase(name.replace('_', '-')))
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException("no fault is named \"" + name + "\"; the names are "
                        + Arrays.stream(values()).map(Fault::label).toList()));
    }

    /** The name on the command line and at {@code /sim/fault}. */
    public String label() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    boolean stopsSteps() {
        return this == PAUSED || this == FROZEN || this == ASLEEP;
    }
}
