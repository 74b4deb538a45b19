package io.epp.scheduling.api;

/**
 * How a request has waited in the picker before this cycle.
 *
 * @param nanos in flow control and at gates together
 * @param wasHeld whether a {@link Gate} has held it, so that plugins have seen it before
 * @param mayGoOn false if there is no room for it to wait, so that a gate can only let it go or refuse it
 */
public record Wait(long nanos, boolean wasHeld, boolean mayGoOn) {
    public static final Wait NONE = new Wait(0, false, false);

    public double seconds() {
        return (double) nanos / 1e9;
    }
}
