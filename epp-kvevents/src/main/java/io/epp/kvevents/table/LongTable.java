package io.epp.kvevents.table;

import java.util.Arrays;

/**
 * Maps a long to a non-zero int and, optionally, a long payload and a link to another entry. Not thread-safe.
 *
 * <p>A cell is three or six adjacent ints, so a probe costs one cache miss. The table is split into shards that each
 * resize alone, so no step copies much and no array is large enough to trouble the collector. A shard uses linear
 * probing and is kept between a half and three quarters full, so memory follows the entries down as well as up.
 *
 * <p>A link is the 32 bits of a key's hash that decide its place, so it finds the entry at half a key's cost in memory.
 * Now and then it finds another entry instead. A slot numbers a cell, and is good until the table changes.
 */
public final class LongTable {
    public static final int NO_SLOT = -1;

    private static final int VALUE = 2;
    private static final int PAYLOAD = 3;
    private static final int LINK = 5;
    private static final int MIN_CELLS = 8;
    private static final int NEAR_CELLS = 4;

    private final int width;
    private final int shardBits;
    private final int[][] shards;
    private final int[] capacities;
    private final int[] sizes;
    private final MemoryBudget budget;
    private long size;

    /** The number of shards is a power of two. */
    public LongTable(int shardCount, boolean hasPayload, MemoryBudget budget) {
        this.budget = budget;
        width = hasPayload ? LINK + 1 : PAYLOAD;
        shardBits = Integer.numberOfTrailingZeros(shardCount);
        shards = new int[shardCount][MIN_CELLS * width];
        capacities = new int[shardCount];
        sizes = new int[shardCount];
        Arrays.fill(capacities, MIN_CELLS);
    }

    public long size() {
        return size;
    }

    /** 0 if the key is absent. */
    public int get(long key) {
        long hash = mix(key);
        int shard = shardOf(hash);
        return shards[shard][find(shard, hash, key) + VALUE];
    }

    /** Faster than one at a time on a large table: the first loop has no branch, so its cache misses overlap. */
    public void getAll(long[] keys, int count, int[] values) {
        for (int i = 0; i < count; i++) {
            long hash = mix(keys[i]);
            int shard = shardOf(hash);
            values[i] = shards[shard][home(shard, hash) + VALUE];
        }
        for (int i = 0; i < count; i++) {
            if (values[i] != 0) {
                values[i] = get(keys[i]);
            }
        }
    }

    /** Loads the cells of keys that are about to be used into the CPU cache. The result only stops the JIT from removing the reads. */
    public int prefetch(long[] keys, int from, int to, long offset) {
        int seen = 0;
        for (int i = from; i < to; i++) {
            long hash = mix(keys[i] + offset);
            int shard = shardOf(hash);
            int[] cells = shards[shard];
            int at = home(shard, hash);
            seen += cells[at] + cells[Math.min(at + NEAR_CELLS * width, capacities[shard] * width) - 1];
        }
        return seen;
    }

    public int linkTo(long key) {
        long hash = mix(key);
        return ((int) (hash >>> Integer.SIZE) & -shards.length) | shardOf(hash);
    }

    /** Every slot is below this. */
    public int slots() {
        return Arrays.stream(capacities).max().orElseThrow() << shardBits;
    }

    public int slotOf(long key) {
        long hash = mix(key);
        int shard = shardOf(hash);
        return slot(shard, find(shard, hash, key));
    }

    public int slotLinkedBy(int link) {
        int shard = shardOf(link);
        int[] cells = shards[shard];
        int at = home(shard, (long) link << Integer.SIZE);
        while (cells[at + VALUE] != 0 && linkTo(longAt(cells, at)) != link) {
            at = next(cells, at);
        }
        return slot(shard, at);
    }

    /** The slot's value; 0 if it has no entry or is {@link #NO_SLOT}. */
    public int valueAt(int slot) {
        int[] cells = shards[shardOf(slot)];
        return slot == NO_SLOT || cellOf(slot) >= cells.length ? 0 : cells[cellOf(slot) + VALUE];
    }

    public long keyAt(int slot) {
        return longAt(shards[shardOf(slot)], cellOf(slot));
    }

    public long payloadAt(int slot) {
        return longAt(shards[shardOf(slot)], cellOf(slot) + PAYLOAD);
    }

    public int linkAt(int slot) {
        return shards[shardOf(slot)][cellOf(slot) + LINK];
    }

    /** The slot must have an entry. A value of 0 removes it. */
    public void setValueAt(int slot, int value) {
        if (value == 0) {
            remove(shardOf(slot), cellOf(slot));
        } else {
            shards[shardOf(slot)][cellOf(slot) + VALUE] = value;
        }
    }

    public void put(long key, int value) {
        put(key, value, 0, 0);
    }

    /** A value of 0 removes the key. */
    public void put(long key, int value, long payload, int link) {
        long hash = mix(key);
        int shard = shardOf(hash);
        int[] cells = shards[shard];
        int at = find(shard, hash, key);
        boolean wasPresent = cells[at + VALUE] != 0;
        if (value == 0) {
            if (wasPresent) {
                remove(shard, at);
            }
            return;
        }
        setLong(cells, at, key);
        cells[at + VALUE] = value;
        if (width > PAYLOAD) {
            setLong(cells, at + PAYLOAD, payload);
            cells[at + LINK] = link;
        }
        if (!wasPresent) {
            count(shard, 1);
            fit(shard);
        }
    }

    /**
     * Removing one entry at a time in the order of their slots would be quadratic: a shard would shrink around those
     * left, whose homes all lie at its far end.
     */
    public void clear() {
        for (int shard = 0; shard < shards.length; shard++) {
            count(shard, -sizes[shard]);
            shards[shard] = new int[MIN_CELLS * width];
            capacities[shard] = MIN_CELLS;
        }
    }

    /** A polynomial's low bits depend only on its terms' low bits, and some engines' handles merely count up. */
    public static long mix(long key) {
        long hash = (key ^ (key >>> 32)) * 0xD6E8FEB86659FD93L;
        hash = (hash ^ (hash >>> 32)) * 0xD6E8FEB86659FD93L;
        return hash ^ (hash >>> 32);
    }

    private int slot(int shard, int at) {
        return shards[shard][at + VALUE] == 0 ? NO_SLOT : ((at / width) << shardBits) | shard;
    }

    private int cellOf(int slot) {
        return (slot >>> shardBits) * width;
    }

    private int shardOf(long hash) {
        return (int) hash & (shards.length - 1);
    }

    private int home(int shard, long hash) {
        long spread = (hash >>> Integer.SIZE) & -shards.length;
        return (int) ((spread * capacities[shard]) >>> Integer.SIZE) * width;
    }

    /** The cell that holds the key, or the empty one where it would go. */
    private int find(int shard, long hash, long key) {
        int[] cells = shards[shard];
        int at = home(shard, hash);
        while (cells[at + VALUE] != 0 && longAt(cells, at) != key) {
            at = next(cells, at);
        }
        return at;
    }

    private int next(int[] cells, int at) {
        return at + width == cells.length ? 0 : at + width;
    }

    private void remove(int shard, int at) {
        vacate(shard, at);
        count(shard, -1);
        fit(shard);
    }

    /** Later members of the probe run move up into the gap, so no tombstones build up. */
    private void vacate(int shard, int cell) {
        int[] cells = shards[shard];
        int gap = cell;
        for (int at = next(cells, gap); cells[at + VALUE] != 0; at = next(cells, at)) {
            int home = home(shard, mix(longAt(cells, at)));
            if (distance(cells, home, at) >= distance(cells, gap, at)) {
                copy(cells, at, cells, gap);
                gap = at;
            }
        }
        cells[gap + VALUE] = 0;
    }

    private static int distance(int[] cells, int from, int to) {
        return to >= from ? to - from : to - from + cells.length;
    }

    private void count(int shard, int change) {
        size += change;
        budget.charge(change * 2L * width * Integer.BYTES);
        sizes[shard] += change;
    }

    private void fit(int shard) {
        long entries = sizes[shard];
        long capacity = capacities[shard];
        if (4 * entries > 3 * capacity || (2 * entries < capacity && capacity > MIN_CELLS)) {
            rebuild(shard);
        }
    }

    private void rebuild(int shard) {
        int capacity = (int) Math.max(MIN_CELLS, sizes[shard] * 7L / 4);
        int[] old = shards[shard];
        int[] cells = new int[capacity * width];
        shards[shard] = cells;
        capacities[shard] = capacity;
        for (int at = 0; at < old.length; at += width) {
            if (old[at + VALUE] != 0) {
                long key = longAt(old, at);
                copy(old, at, cells, find(shard, mix(key), key));
            }
        }
    }

    private void copy(int[] source, int from, int[] target, int to) {
        setLong(target, to, longAt(source, from));
        target[to + VALUE] = source[from + VALUE];
        if (width > PAYLOAD) {
            setLong(target, to + PAYLOAD, longAt(source, from + PAYLOAD));
            target[to + LINK] = source[from + LINK];
        }
    }

    private static long longAt(int[] cells, int at) {
        return ((long) cells[at + 1] << Integer.SIZE) | Integer.toUnsignedLong(cells[at]);
    }

    private static void setLong(int[] cells, int at, long value) {
        cells[at] = (int) value;
        cells[at + 1] = (int) (value >>> Integer.SIZE);
    }
}
