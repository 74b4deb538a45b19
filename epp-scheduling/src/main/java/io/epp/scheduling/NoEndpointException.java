package io.epp.scheduling;

/** No endpoint could be picked. Expected under load, so it carries no stack trace. */
public final class NoEndpointException extends Exception {
    public enum Cause {
        EMPTY_POOL,
        EMPTY_SUBSET,
        FILTERED_OUT,
        ASLEEP
    }

    private final Cause why;

    NoEndpointException(Cause why, String message) {
        super(message, null, false, false);
        this.why = why;
    }

    public Cause why() {
        return why;
    }
}
