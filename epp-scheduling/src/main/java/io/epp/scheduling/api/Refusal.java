package io.epp.scheduling.api;

import java.time.Duration;

/** Thrown by an admitter, profile handler, filter or scorer to refuse a request. The client sees the message. */
public final class Refusal extends RuntimeException {
    /** Whose fault it is, which decides the status. */
    public enum Kind {
        /** 400. */
        BAD_REQUEST,
        /** 429, with {@code retry-after}. */
        OVERLOADED,
        /** 503. */
        UNAVAILABLE,
        /** 412, for a request that asked to be served only from a cache. */
        NOT_CACHED
    }

    private final Kind kind;
    private final Duration retryAfter;

    public Refusal(Kind kind, String message) {
        this(kind, message, Duration.ofSeconds(1));
    }

    /** The same, with the time for {@code retry-after}. */
    public Refusal(Kind kind, String message, Duration retryAfter) {
        super(message, null, false, false);
        this.kind = kind;
        this.retryAfter = retryAfter;
    }

    public Kind kind() {
        return kind;
    }

    public Duration retryAfter() {
        return retryAfter;
    }
}
