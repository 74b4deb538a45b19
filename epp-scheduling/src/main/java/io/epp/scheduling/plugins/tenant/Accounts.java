package io.epp.scheduling.plugins.tenant;

import com.dynatrace.hash4j.hashing.Hashing;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Supplier;

/** A value for each of the tenants seen most recently, by a hash of its name, so that a client cannot choose what an entry costs. */
final class Accounts<T> {
    private static final int MAX_TENANTS = 10_000;

    private static final class Entry<T> {
        final T value;
        long usedAt;

        Entry(T value) {
            this.value = value;
        }
    }

    private final Map<Long, Entry<T>> oldestFirst = new LinkedHashMap<>(16, 0.75f, true);
    private final Supplier<T> fresh;

    Accounts(Supplier<T> fresh) {
        this.fresh = fresh;
    }

    /** The same in every replica. */
    static long keyOf(String tenant) {
        return Hashing.xxh3_64().hashCharsToLong(tenant);
    }

    /** The tenant's value, which starts afresh once it has not been asked for in that many seconds. */
    T of(long key, long now, double idleSeconds) {
        Iterator<Entry<T>> oldest = oldestFirst.values().iterator();
        while (oldest.hasNext()
                && ((double) (now - oldest.next().usedAt) / 1e9 > idleSeconds || oldestFirst.size() > MAX_TENANTS)) {
            oldest.remove();
        }
        Entry<T> entry = oldestFirst.computeIfAbsent(key, first -> new Entry<>(fresh.get()));
        entry.usedAt = now;
        return entry.value;
    }
}
