package io.epp.kvevents.approximate;

import java.util.Arrays;
import java.util.function.LongConsumer;

/**
 * A bounded set of block hashes in order of use, in primitive arrays: a boxed map would take three times the memory
 * and give the collector millions of objects to trace.
 *
 * <p>Entries are numbered from 1 and form a ring through entry 0, whose {@code older} is the newest entry and whose
 * {@code newer} is the oldest. The table maps hashes to entries by linear probing and is at most half full. The arrays
 * grow on demand; once full, the oldest entry is reused.
 */
final class BlockLru {
    /** An upper bound: 16 bytes of entry and up to four table cells. */
    static final int BYTES_PER_BLOCK = 32;

    private static final int FIRST_LENGTH = 64;

    private final int capacity;
    private long[] hashes = new long[1];
    private int[] older = new int[1];
    private int[] newer = new int[1];
    private int[] table = new int[2];
    private int size;

    BlockLru(int capacity) {
        this.capacity = capacity;
    }

    int capacity() {
        return capacity;
    }

    int size() {
        return size;
    }

    boolean contains(long hash) {
        return table[cellOf(hash)] != 0;
    }

    /** Makes the hash the newest, evicting the oldest if there is no room. Tells of each hash that comes or goes. */
    void touch(long hash, LongConsumer onChange) {
        int entry = table[cellOf(hash)];
        if (entry != 0) {
            unlink(entry);
        } else {
            entry = size < capacity ? newEntry() : evictOldest(onChange);
            onChange.accept(hash);
            hashes[entry] = hash;
            table[cellOf(hash)] = entry;
        }
        int newest = older[0];
        older[entry] = newest;
        newer[entry] = 0;
        newer[newest] = entry;
        older[0] = entry;
    }

    /** Drops the hash if it is there, and tells of that. */
    void remove(long hash, LongConsumer onChange) {
        int entry = table[cellOf(hash)];
        if (entry == 0) {
            return;
        }
        detach(entry, onChange);
        // The last entry takes the freed number, so that the numbers in use stay 1 to size.
        int last = size--;
        if (last != entry) {
            table[cellOf(hashes[last])] = entry;
            hashes[entry] = hashes[last];
            older[entry] = older[last];
            newer[entry] = newer[last];
            newer[older[entry]] = entry;
            older[newer[entry]] = entry;
        }
    }

    /** A copy that keeps the newest hashes that fit. */
    BlockLru resized(int newCapacity) {
        var copy = new BlockLru(newCapacity);
        forEach(hash -> copy.touch(hash, changed -> {}));
        return copy;
    }

    /** Oldest first. */
    void forEach(LongConsumer action) {
        for (int entry = newer[0]; entry != 0; entry = newer[entry]) {
            action.accept(hashes[entry]);
        }
    }

    /** The cell that holds the hash, or the empty one where it would go. */
    private int cellOf(long hash) {
        int mask = table.length - 1;
        int cell = home(hash) & mask;
        while (table[cell] != 0 && hashes[table[cell]] != hash) {
            cell = (cell + 1) & mask;
        }
        return cell;
    }

    private static int home(long hash) {
        return (int) ((hash * 0x9E3779B97F4A7C15L) >>> Integer.SIZE);
    }

    private int newEntry() {
        if (size + 1 == hashes.length) {
            int entries = (int) Math.min(capacity, Math.max(FIRST_LENGTH, 2L * size));
            hashes = Arrays.copyOf(hashes, entries + 1);
            older = Arrays.copyOf(older, entries + 1);
            newer = Arrays.copyOf(newer, entries + 1);
            table = new int[Integer.highestOneBit(2 * entries - 1) << 1];
            for (int entry = 1; entry <= size; entry++) {
                table[cellOf(hashes[entry])] = entry;
            }
        }
        return ++size;
    }

    private int evictOldest(LongConsumer onChange) {
        int oldest = newer[0];
        detach(oldest, onChange);
        return oldest;
    }

    /** Takes an entry out of the ring and the table. */
    private void detach(int entry, LongConsumer onChange) {
        onChange.accept(hashes[entry]);
        unlink(entry);
        // Later members of the probe run move up into the gap, so no tombstones build up.
        int mask = table.length - 1;
        int gap = cellOf(hashes[entry]);
        for (int cell = (gap + 1) & mask; table[cell] != 0; cell = (cell + 1) & mask) {
            int displacement = (cell - home(hashes[table[cell]])) & mask;
            if (displacement >= ((cell - gap) & mask)) {
                table[gap] = table[cell];
                gap = cell;
            }
        }
        table[gap] = 0;
    }

    private void unlink(int entry) {
        newer[older[entry]] = newer[entry];
        older[newer[entry]] = older[entry];
    }
}
