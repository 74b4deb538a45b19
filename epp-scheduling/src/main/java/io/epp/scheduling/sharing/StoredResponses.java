package io.epp.scheduling.sharing;

import com.dynatrace.hash4j.hashing.Hashing;
import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Which engine holds each of the responses that were stored or named most recently. Any thread. */
public final class StoredResponses {
    /** What an entry takes on the heap. */
    private static final int ENTRY_BYTES = 72;

    private final Map<Long, Address> oldestFirst = new LinkedHashMap<>(16, 0.75f, true);
    private final long maxEntries;

    public StoredResponses(long maxBytes) {
        maxEntries = maxBytes / ENTRY_BYTES;
    }

    /** The same in every replica. Only this is kept of an id. */
    public static long keyOf(String id) {
        return Hashing.xxh3_64().hashCharsToLong(id);
    }

    public synchronized void put(long key, Endpoint endpoint) {
        oldestFirst.put(key, endpoint.address());
        if (oldestFirst.size() > maxEntries) {
            oldestFirst.remove(oldestFirst.keySet().iterator().next());
        }
    }

    /** Null if the id is empty or not known. */
    public @Nullable Address homeOf(String id) {
        if (id.isEmpty()) {
            return null;
        }
        synchronized (this) {
            return oldestFirst.get(keyOf(id));
        }
    }

    public synchronized long usedBytes() {
        return (long) ENTRY_BYTES * oldestFirst.size();
    }

    public long limitBytes() {
        return ENTRY_BYTES * maxEntries;
    }
}
