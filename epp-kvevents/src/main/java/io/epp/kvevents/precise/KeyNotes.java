package io.epp.kvevents.precise;

import io.epp.kvevents.table.LongTable;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * Remembers a byte about each of the keys most recently noted, in a fixed space. A note overwrites whichever other has
 * the same place, so any may be lost. Any thread may call.
 */
final class KeyNotes {
    static final int NONE = -1;

    private static final int PLACES = 1 << 15;
    private static final long NOTE = 0xFF;

    private final AtomicLongArray places = new AtomicLongArray(PLACES);
    private final AtomicLong scopes = new AtomicLong();

    /** A number that is added to keys, so that they match none of the earlier notes. */
    long newScope() {
        return LongTable.mix(scopes.incrementAndGet());
    }

    void put(long key, int note) {
        long hash = LongTable.mix(key);
        places.setOpaque(placeOf(hash), (hash & ~NOTE) | note);
    }

    int get(long key) {
        long hash = LongTable.mix(key);
        long found = places.getOpaque(placeOf(hash));
        return ((found ^ hash) & ~NOTE) == 0 ? (int) (found & NOTE) : NONE;
    }

    void erase(long key) {
        if (get(key) != NONE) {
            places.setOpaque(placeOf(LongTable.mix(key)), 0);
        }
    }

    private static int placeOf(long hash) {
        return (int) hash & (PLACES - 1);
    }
}
