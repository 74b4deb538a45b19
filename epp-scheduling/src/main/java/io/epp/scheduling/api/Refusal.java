package io.epp.scheduling.api;

/** Thrown by an admitter, profile handler, filter or scorer to refuse a request. The client sees the message. */
public final class Refusal extends RuntimeException {
    /** Whose fault it is, which decides the status. */
    public enum Kind {
        /** 400. */
        BAD_REQUEST,
        /** 429, with {@code retry-after}. */
        OVERLOADED,
        /** 503. */
        UNAVAILABLE
    }

    private final Kind kind;

    public Refusal(Kind kind, String message) {
        super(message, null, false, false);
        this.kind = kind;
    }

    public Kind kind() {
        return kind;
    }
}
