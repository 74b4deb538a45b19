package io.epp.sim.engine;

import java.util.Arrays;
import java.util.function.LongConsumer;

/**
 * KV memory, in blocks. A block is empty, <em>reserved</em> by one request, or <em>cached</em> under a hash. A cached
 * block is pinned while any request uses it and idle afterwards; idle blocks are evicted, longest idle first, when a
 * reservation finds no empty block.
 *
 * <p>Reserved blocks are only counted. A cached block has a slot, which indexes parallel arrays that form a chained
 * hash table and the list of idle blocks, so a replay's millions of block operations allocate nothing.
 */
final class KvCache {
    static final int ABSENT = -1;

    private final int capacity;
    private final LongConsumer onEvicted;
    private final long[] hashes;
    private final int[] pins;
    private final int[] buckets;
    /** The next slot of the same bucket or, for an unused slot, the next unused one. */
    private final int[] chain;
    // The idle list is a ring closed by one extra slot, whose number is the capacity.
    private final int[] older;
    private final int[] newer;

    private int firstUnused;
    private int reserved;
    private int cached;
    private int idle;

    KvCache(int capacity, LongConsumer onEvicted) {
        this.capacity = capacity;
        this.onEvicted = onEvicted;
        hashes = new long[capacity];
        pins = new int[capacity];
        buckets = new int[Integer.highestOneBit(capacity) * 4];
        chain = new int[capacity];
        older = new int[capacity + 1];
        newer = new int[capacity + 1];
        clear();
    }

    /** Forgets every block without calling it evicted. None may be reserved or pinned. */
    void clear() {
        firstUnused = 0;
        cached = 0;
        idle = 0;
        Arrays.fill(buckets, ABSENT);
        Arrays.setAll(chain, slot -> slot + 1);
        older[capacity] = capacity;
        newer[capacity] = capacity;
    }

    /** How many blocks can still be reserved: the empty and the idle ones. */
    int available() {
        return capacity - reserved - cached + idle;
    }

    double usage() {
        return (double) (capacity - available()) / capacity;
    }

    /** The slot of that block, or {@link #ABSENT}. */
    int find(long hash) {
        int slot = buckets[bucketOf(hash)];
        while (slot != ABSENT && hashes[slot] != hash) {
            slot = chain[slot];
        }
        return slot;
    }

    boolean isIdle(int slot) {
        return pins[slot] == 0;
    }

    void pin(int slot) {
        if (pins[slot]++ == 0) {
            leaveIdleList(slot);
        }
    }

    void unpin(int slot) {
        if (--pins[slot] == 0) {
            int newest = older[capacity];
            newer[newest] = slot;
            older[slot] = newest;
            newer[slot] = capacity;
            older[capacity] = slot;
            idle++;
        }
    }

    void reserve(int blocks) {
        assert blocks <= available();
        reserved += blocks;
        while (reserved + cached > capacity) {
            evict(newer[capacity]);
        }
    }

    void unreserve(int blocks) {
        reserved -= blocks;
    }

    /** Trades one reserved block for a pin on the cached block with that hash, and returns its slot. */
    int publish(long hash) {
        reserved--;
        int slot = find(hash);
        if (slot != ABSENT) {
            pin(slot);
            return slot;
        }
        slot = firstUnused;
        firstUnused = chain[slot];
        int bucket = bucketOf(hash);
        chain[slot] = buckets[bucket];
        buckets[bucket] = slot;
        hashes[slot] = hash;
        pins[slot] = 1;
        cached++;
        return slot;
    }

    private void evict(int slot) {
        leaveIdleList(slot);
        int bucket = bucketOf(hashes[slot]);
        if (buckets[bucket] == slot) {
            buckets[bucket] = chain[slot];
        } else {
            int before = buckets[bucket];
            while (chain[before] != slot) {
                before = chain[before];
            }
            chain[before] = chain[slot];
        }
        chain[slot] = firstUnused;
        firstUnused = slot;
        cached--;
        onEvicted.accept(hashes[slot]);
    }

    private void leaveIdleList(int slot) {
        newer[older[slot]] = newer[slot];
        older[newer[slot]] = older[slot];
        idle--;
    }

    private int bucketOf(long hash) {
        // Generated workloads may number their blocks instead of hashing them.
        return (int) ((hash * 0x9E3779B97F4A7C15L) >>> Integer.SIZE) & (buckets.length - 1);
    }
}
