package io.epp.scheduling.admission;

/** Admission has turned a request away. The client sees the message. */
public final class Overloaded extends Exception {
    /** Why, which decides the status. */
    public enum Kind {
        SATURATED,
        EXPIRED,
        NO_ENDPOINTS,
        SHUTTING_DOWN
    }

    private final Kind kind;

    Overloaded(Kind kind, String message) {
        super(message, null, false, false);
        this.kind = kind;
    }

    public Kind kind() {
        return kind;
    }
}
