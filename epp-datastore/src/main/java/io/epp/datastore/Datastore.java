package io.epp.datastore;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The one writer of pool membership and endpoint state. Plugins are never given it, so they can only read. */
public final class Datastore {
    private static final Logger LOG = LoggerFactory.getLogger(Datastore.class);

    /** Told of each change in order, after it is published, on the thread that made it. Must not block. */
    public interface Listener {
        void onAdded(Endpoint endpoint);

        void onRemoved(Endpoint endpoint);
    }

    private final List<Listener> listeners = new ArrayList<>();
    private volatile PoolSnapshot current = PoolSnapshot.EMPTY;

    /** Any thread. */
    public PoolSnapshot snapshot() {
        return current;
    }

    /** Registers the listener and tells it of the present members. */
    public synchronized void subscribe(Listener listener) {
        listeners.add(listener);
        current.endpoints().forEach(listener::onAdded);
    }

    /**
     * Makes these the pool's members. One whose id, address and instance are unchanged keeps its counts.
     *
     * @param specs with distinct ids
     * @param reason why, for the log line of each arrival and departure
     */
    public void replace(List<EndpointSpec> specs, String reason) {
        replace(specs, spec -> reason, spec -> reason);
    }

    /** The same, with a reason of its own for each endpoint that joins or leaves. */
    public synchronized void replace(
            List<EndpointSpec> specs,
            Function<EndpointSpec, String> whyJoined,
            Function<EndpointSpec, String> whyLeft) {
        Map<String, Endpoint> leaving = new HashMap<>();
        BitSet takenSlots = new BitSet();
        for (Endpoint endpoint : current.endpoints()) {
            leaving.put(endpoint.spec().id(), endpoint);
            takenSlots.set(endpoint.slot());
        }
        List<Endpoint> members = new ArrayList<>(specs.size());
        List<Endpoint> arriving = new ArrayList<>();
        int freeSlot = -1;
        for (EndpointSpec spec : specs) {
            Endpoint endpoint = leaving.get(spec.id());
            if (endpoint != null && endpoint.spec().isSameProcessAs(spec)) {
                leaving.remove(spec.id());
                endpoint.relabel(spec);
            } else {
                freeSlot = takenSlots.nextClearBit(freeSlot + 1);
                endpoint = new Endpoint(spec, freeSlot);
                arriving.add(endpoint);
            }
            members.add(endpoint);
        }
        current = new PoolSnapshot(members);
        for (Endpoint endpoint : leaving.values()) {
            LOG.info("endpoint {} left: {}", endpoint, whyLeft.apply(endpoint.spec()));
            listeners.forEach(listener -> listener.onRemoved(endpoint));
        }
        for (Endpoint endpoint : arriving) {
            LOG.info("endpoint {} joined: {}", endpoint, whyJoined.apply(endpoint.spec()));
            listeners.forEach(listener -> listener.onAdded(endpoint));
        }
    }

    /** Publishes a page's values. The times are on the picker's {@link Clock}. */
    public void report(Endpoint endpoint, EngineMetrics metrics, long askedAt, long freshUntil) {
        endpoint.report(metrics, askedAt, freshUntil);
    }

    public void requestStarted(Endpoint endpoint) {
        endpoint.addInFlight(1);
    }

    public void requestEnded(Endpoint endpoint) {
        endpoint.addInFlight(-1);
    }
}
