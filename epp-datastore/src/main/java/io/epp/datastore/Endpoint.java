package io.epp.datastore;

import java.util.concurrent.atomic.AtomicInteger;

/**
 * One incarnation of an endpoint, readable from any thread. One that leaves and comes back, or moves to another
 * address, is a new object with its own counts, so endpoints are compared by identity.
 */
public final class Endpoint {
    private record Reading(EngineMetrics metrics, long freshUntil) {}

    private final int slot;
    private final AtomicInteger inFlight = new AtomicInteger();
    private volatile EndpointSpec spec;
    private volatile Reading reading = new Reading(EngineMetrics.UNKNOWN, 0);

    Endpoint(EndpointSpec spec, int slot) {
        this.spec = spec;
        this.slot = slot;
    }

    public EndpointSpec spec() {
        return spec;
    }

    public Address address() {
        return spec.address();
    }

    /** An array index that no other endpoint of the same snapshot has; it is reused after this one leaves. */
    public int slot() {
        return slot;
    }

    /** Requests that this picker sent here and that have not ended. */
    public int inFlight() {
        return inFlight.get();
    }

    /** The last page's values if they are fresh at {@code now}, else {@link EngineMetrics#UNKNOWN}. */
    public EngineMetrics freshMetrics(long now) {
        Reading last = reading;
        return now - last.freshUntil() <= 0 ? last.metrics() : EngineMetrics.UNKNOWN;
    }

    /** The last page's values whatever their age: right for sizes, wrong for load. */
    public EngineMetrics lastMetrics() {
        return reading.metrics();
    }

    public SignalState state(Signal signal, long now) {
        Reading last = reading;
        if (Double.isNaN(last.metrics().value(signal))) {
            return SignalState.ABSENT;
        }
        return now - last.freshUntil() <= 0 ? SignalState.FRESH : SignalState.STALE;
    }

    void relabel(EndpointSpec relabelled) {
        spec = relabelled;
    }

    void report(EngineMetrics metrics, long freshUntil) {
        reading = new Reading(metrics, freshUntil);
    }

    void addInFlight(int change) {
        inFlight.addAndGet(change);
    }

    @Override
    public String toString() {
        return spec.id() + " (" + address() + ")";
    }
}
