package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;
import java.util.Arrays;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A value for each endpoint, which ends when the endpoint leaves the pool. An endpoint that comes back, or takes another's
 * address, starts with none. A lookup reads an array and allocates nothing, so a scorer may do one for each candidate.
 *
 * <p>It is not thread-safe, which calls that come one at a time do not need. To keep the values across a reload, make it
 * with {@link PluginContext#keep}.
 */
public final class EndpointState<T> {
    private @Nullable Endpoint[] owners = {};
    private @Nullable Object[] values = {};
    private int sweptSlot;

    /** The endpoint's value; null if it has none or has left. */
    @SuppressWarnings("unchecked")
    public @Nullable T get(Endpoint endpoint) {
        return owns(endpoint) && !endpoint.hasLeft() ? (T) values[endpoint.slot()] : null;
    }

    /**
     * The endpoint's value, made now if it has none. A request may end after its endpoint has left. That endpoint then gets a
     * fresh value which is not kept, so the caller needs no special case.
     */
    public T getOrCreate(Endpoint endpoint, Supplier<? extends T> fresh) {
        sweepOneSlot();
        T value = get(endpoint);
        if (value != null) {
            return value;
        }
        T created = fresh.get();
        if (!endpoint.hasLeft()) {
            int slot = endpoint.slot();
            if (slot >= owners.length) {
                owners = Arrays.copyOf(owners, 2 * slot + 1);
                values = Arrays.copyOf(values, owners.length);
            }
            owners[slot] = endpoint;
            values[slot] = created;
        }
        return created;
    }

    /** Drops the endpoint's value, if it has one. */
    public void remove(Endpoint endpoint) {
        if (owns(endpoint)) {
            owners[endpoint.slot()] = null;
            values[endpoint.slot()] = null;
        }
    }

    private boolean owns(Endpoint endpoint) {
        return endpoint.slot() < owners.length && endpoint.equals(owners[endpoint.slot()]);
    }

    /** Frees the values of departed endpoints a little at a time, so that no call has to scan the pool. */
    private void sweepOneSlot() {
        if (owners.length > 0) {
            sweptSlot = (sweptSlot + 1) % owners.length;
            Endpoint owner = owners[sweptSlot];
            if (owner != null && owner.hasLeft()) {
                remove(owner);
            }
        }
    }
}
