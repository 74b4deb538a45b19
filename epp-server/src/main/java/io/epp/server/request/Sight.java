package io.epp.server.request;

/** How much of a response's body the gateway shows to the picker. */
public enum Sight {
    /** Every chunk, as it comes. */
    CHUNKS,
    /** The chunks up to the first output, which the picker cannot change. */
    FIRST_OUTPUT,
    /** The whole body once it is complete. */
    BUFFERED,
    NONE;

    boolean showsFirstOutput() {
        return this == CHUNKS || this == FIRST_OUTPUT;
    }

    /** Whether every byte passes through the picker. */
    public boolean relaysBody() {
        return this == CHUNKS || this == BUFFERED;
    }
}
