package io.epp.kvevents.approximate;

import java.util.Arrays;

/**
 * Runs of block hashes in order of use, each found by its first hash. They are kept in primitive arrays, because a map of
 * objects would take three times the memory for short prompts and give the collector millions of objects to trace.
 *
 * <p>Entries are numbered from 1 and form a ring through entry 0, whose {@code older} is the newest entry and whose
 * {@code newer} is the oldest. The table maps first hashes to entries by linear probing and is at most half full. An entry's
 * number is good until the next change.
 */
final class RunLru {
    static final int NONE = 0;

    /** An entry's cells in arrays that are at least half used, and the header of its own array. */
    static final int BYTES_PER_RUN = 64;

    static final long[] NO_REST = {};

    private static final int FEWEST_ENTRIES = 16;

    private long[] firsts = new long[1];
    private long[][] rests = {NO_REST};
    private int[] older = new int[1];
    private int[] newer = new int[1];
    private int[] table = new int[2];
    private int runs;
    private long blocks;

    long blocks() {
        return blocks;
    }

    long bytes() {
        return (long) BYTES_PER_RUN * runs + Long.BYTES * blocks;
    }

    /** The entry whose run begins with that hash, or {@link #NONE}. */
    int find(long first) {
        return table[cellOf(first)];
    }

    int oldest() {
        return newer[0];
    }

    /** The run's hashes after its first. The caller must not change them. */
    long[] restOf(int entry) {
        return rests[entry];
    }

    /** Adds the newest run. No run may begin with that hash yet. */
    void add(long first, long[] rest) {
        if (runs + 1 == firsts.length) {
            resize();
        }
        int entry = ++runs;
        firsts[entry] = first;
        rests[entry] = rest;
        blocks += 1 + rest.length;
        table[cellOf(first)] = entry;
        older[entry] = older[0];
        newer[entry] = 0;
        newer[older[0]] = entry;
        older[0] = entry;
    }

    /** Keeps only that many of the run's first blocks. It keeps its place in the order. */
    void keepFront(int entry, int count) {
        if (count <= 0) {
            remove(entry);
        } else {
            setRest(entry, 0, count - 1);
        }
    }

    /** Drops that many of the run's first blocks. It keeps its place in the order, unless another run begins as it now would. */
    void dropFront(int entry, int count) {
        long[] rest = rests[entry];
        if (count > rest.length || find(rest[count - 1]) != NONE) {
            remove(entry);
            return;
        }
        vacate(cellOf(firsts[entry]));
        firsts[entry] = rest[count - 1];
        table[cellOf(firsts[entry])] = entry;
        setRest(entry, count, rest.length);
    }

    private void setRest(int entry, int from, int to) {
        blocks -= rests[entry].length - (to - from);
        rests[entry] = from == to ? NO_REST : Arrays.copyOfRange(rests[entry], from, to);
    }

    private void remove(int entry) {
        blocks -= 1 + rests[entry].length;
        vacate(cellOf(firsts[entry]));
        newer[older[entry]] = newer[entry];
        older[newer[entry]] = older[entry];
        // The last entry takes the freed number, so that the numbers in use have no gaps.
        int last = runs--;
        if (last != entry) {
            table[cellOf(firsts[last])] = entry;
            firsts[entry] = firsts[last];
            rests[entry] = rests[last];
            older[entry] = older[last];
            newer[entry] = newer[last];
            newer[older[entry]] = entry;
            older[newer[entry]] = entry;
        }
        rests[last] = NO_REST;
        if (runs > FEWEST_ENTRIES && 2 * runs < firsts.length) {
            resize();
        }
    }

    private void resize() {
        int entries = Math.max(FEWEST_ENTRIES, runs + runs / 2);
        firsts = Arrays.copyOf(firsts, entries + 1);
        rests = Arrays.copyOf(rests, entries + 1);
        older = Arrays.copyOf(older, entries + 1);
        newer = Arrays.copyOf(newer, entries + 1);
        table = new int[Integer.highestOneBit(2 * entries - 1) << 1];
        for (int entry = 1; entry <= runs; entry++) {
            table[cellOf(firsts[entry])] = entry;
        }
    }

    /** The cell that holds the hash, or the empty one where it would go. */
    private int cellOf(long hash) {
        int mask = table.length - 1;
        int cell = home(hash) & mask;
        while (table[cell] != NONE && firsts[table[cell]] != hash) {
            cell = (cell + 1) & mask;
        }
        return cell;
    }

    private static int home(long hash) {
        return (int) ((hash * 0x9E3779B97F4A7C15L) >>> Integer.SIZE);
    }

    /** Later members of the probe sequence move up into the gap, so no tombstones build up. */
    private void vacate(int vacated) {
        int mask = table.length - 1;
        int gap = vacated;
        for (int cell = (gap + 1) & mask; table[cell] != NONE; cell = (cell + 1) & mask) {
            int displacement = (cell - home(firsts[table[cell]])) & mask;
            if (displacement >= ((cell - gap) & mask)) {
                table[gap] = table[cell];
                gap = cell;
            }
        }
        table[gap] = NONE;
    }
}
