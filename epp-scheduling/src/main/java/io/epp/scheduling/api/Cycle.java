package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;
import java.util.function.Function;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** The scheduling of one request. Plugins take time and randomness only from here. */
public interface Cycle {
    Request request();

    /** The whole pool, before any filter or subset hint. */
    PoolSnapshot pool();

    /** When the cycle began, on the picker's {@link io.epp.datastore.Clock}. */
    long now();

    RandomGenerator random();

    /** The endpoint that prefills for the pick. Null if the request is not split, and until the profiles have run. */
    @Nullable
    Endpoint prefill();

    /** The first pick of that profile; null if it has not run, or its filters left nothing. */
    @Nullable
    Endpoint pickOf(String profile);

    /** The value for this request, computed on first use and kept until the request ends. */
    <T> T get(Key<T> key);

    /** Names a per-request value, by identity, and says how to compute it. */
    final class Key<T> {
        private final Function<Cycle, T> computation;

        public Key(Function<Cycle, T> computation) {
            this.computation = computation;
        }

        public T compute(Cycle cycle) {
            return computation.apply(cycle);
        }
    }
}
