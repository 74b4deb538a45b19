package io.epp.kvevents.precise;

import io.epp.kvevents.table.HolderSets;
import io.epp.kvevents.table.LongTable;
import io.epp.kvevents.table.MemoryBudget;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.BiFunction;

/**
 * Who holds each key, for the whole pool. One thread at a time makes changes, and any may read.
 *
 * <p>Changes are queued and made a few hundred at a time under a fair lock, which is the longest that a reader waits.
 */
final class KeyHolders {
    private static final int SHARDS = 1024;
    private static final int SURPLUS_SHARDS = 256;
    private static final int QUEUE_LENGTH = 512;

    private final ReadWriteLock lock = new ReentrantReadWriteLock(true);
    private final LongTable setByKey;
    private final HolderSets sets;

    /** How many more times than once a holder has a key: in two cache groups, or under salts that events omit. */
    private final LongTable surplus;

    private final long[] queuedKeys = new long[QUEUE_LENGTH];
    private final int[] queuedHolders = new int[QUEUE_LENGTH];
    private final boolean[] queuedIsHeld = new boolean[QUEUE_LENGTH];
    private int queued;

    @SuppressWarnings("unused")
    private int prefetched;

    KeyHolders(MemoryBudget budget) {
        setByKey = new LongTable(SHARDS, false, budget);
        surplus = new LongTable(SURPLUS_SHARDS, false, budget);
        sets = new HolderSets(budget);
    }

    /** Gives the holder the key once more, or takes back one that it was given. Seen by the next flush at the latest. */
    void change(long key, int holder, boolean isHeld) {
        queuedKeys[queued] = key;
        queuedHolders[queued] = holder;
        queuedIsHeld[queued] = isHeld;
        if (++queued == QUEUE_LENGTH) {
            flush();
        }
    }

    void flush() {
        if (queued == 0) {
            return;
        }
        // Reads the keys before taking the lock, so that their CPU cache misses happen outside it.
        prefetched = setByKey.prefetch(queuedKeys, 0, queued, 0);
        lock.writeLock().lock();
        try {
            for (int i = 0; i < queued; i++) {
                apply(queuedKeys[i], queuedHolders[i], queuedIsHeld[i]);
            }
        } finally {
            queued = 0;
            lock.writeLock().unlock();
        }
    }

    /** Neither the table from keys to sets nor the sets change while the reader runs. */
    <T> T read(BiFunction<LongTable, HolderSets, T> reader) {
        lock.readLock().lock();
        try {
            return reader.apply(setByKey, sets);
        } finally {
            lock.readLock().unlock();
        }
    }

    private void apply(long key, int holder, boolean isHeld) {
        int set = setByKey.get(key);
        if (sets.contains(set, holder)) {
            long pair = LongTable.mix(key) + holder;
            int extra = surplus.get(pair) + (isHeld ? 1 : -1);
            if (extra >= 0) {
                surplus.put(pair, extra);
                return;
            }
        }
        setByKey.put(key, sets.toggle(set, holder));
    }
}
