package io.epp.scheduling;

import java.time.Duration;

/** A gate holds the request back, so nothing has been counted. Expected under load, so it carries no stack trace. */
public final class Held extends RuntimeException {
    private final String gate;
    private final Duration longest;

    Held(String gate, Duration longest) {
        super("held by " + gate, null, false, false);
        this.gate = gate;
        this.longest = longest;
    }

    /** The plugin's name. */
    public String gate() {
        return gate;
    }

    /** After this long, the request must be placed again. */
    public Duration longest() {
        return longest;
    }
}
