package io.epp.datastore.support;

import java.util.EnumMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.LongAdder;

/** A count for each constant of an enum. Any thread may call. */
public final class Tally<E extends Enum<E>> {
    private final Map<E, LongAdder> counts;

    public Tally(Class<E> kind) {
        counts = new EnumMap<>(kind);
        for (E constant : kind.getEnumConstants()) {
            counts.put(constant, new LongAdder());
        }
    }

    public void add(E constant) {
        Objects.requireNonNull(counts.get(constant)).increment();
    }

    public long of(E constant) {
        return Objects.requireNonNull(counts.get(constant)).sum();
    }
}
