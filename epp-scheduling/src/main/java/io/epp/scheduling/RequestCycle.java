package io.epp.scheduling;

import io.epp.datastore.PoolSnapshot;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Request;
import java.util.IdentityHashMap;
import java.util.random.RandomGenerator;

/** The scheduler's {@link Cycle}. */
record RequestCycle(
        Request request, PoolSnapshot pool, long now, RandomGenerator random, IdentityHashMap<Key<?>, Object> values)
        implements Cycle {

    RequestCycle(Request request, PoolSnapshot pool, long now, RandomGenerator random) {
        this(request, pool, now, random, new IdentityHashMap<>(4));
    }

    @Override
    public <T> T get(Key<T> key) {
        // Not computeIfAbsent: one value may need another.
        @SuppressWarnings("unchecked")
        T value = (T) values.get(key);
        if (value == null) {
            value = key.compute(this);
            values.put(key, value);
        }
        return value;
    }
}
