package io.epp.kvevents.precise;

import static io.epp.kvevents.precise.BlockState.ABSENT;

import io.epp.kvevents.Tier;
import io.epp.kvevents.table.HolderSets;
import io.epp.kvevents.table.LongTable;
import io.epp.kvevents.table.MemoryBudget;

/**
 * One rank's blocks by handle, each with its key, its {@link BlockState} and a link to its parent. Keeps
 * {@link KeyHolders} in step. Not thread-safe, except where a method says so.
 */
@SuppressWarnings("EnumOrdinal") // Ordinals index arrays and never leave the process.
final class RankBlocks {
    /** Stands for the handle before a prompt's first block. */
    static final long NO_PARENT = 0x5851F42D4C957F2DL;

    private static final Tier[] TIERS = Tier.values();
    private static final int SHARDS = 32;
    private static final int READ_AHEAD = 64;

    /** An eviction takes one block in this many. */
    private static final int EVICTED_SHARE = 8;

    /** The epoch moves on each time that the blocks added come to one in this many of those held. */
    private static final int EPOCH_SHARE = 16;

    private static final int SHORTEST_EPOCH = 16;

    private final int rank;
    private final KeyHolders holders;
    private final LongTable byHandle;
    private final KeyNotes hits;
    private final KeyNotes removals;
    private final long[] inTier = new long[TIERS.length];
    private long states;
    private long addedInEpoch;
    private volatile int epoch;
    private volatile long noteScope;

    /** The latest removal waits to be noted. Engines remove a chain from its end, and a run ends only at its top. */
    private boolean hasRemoval;

    private long removedKey;
    private int removedLink;

    @SuppressWarnings("unused")
    private int prefetched;

    RankBlocks(int rank, KeyHolders holders, MemoryBudget budget, KeyNotes hits, KeyNotes removals) {
        this.rank = rank;
        this.holders = holders;
        this.hits = hits;
        this.removals = removals;
        byHandle = new LongTable(SHARDS, true, budget);
        noteScope = removals.newScope();
    }

    int rank() {
        return rank;
    }

    /** Without a hybrid model's states. */
    long size() {
        return byHandle.size() - states;
    }

    long entries() {
        return byHandle.size();
    }

    long[] sizeByTier() {
        return inTier.clone();
    }

    /** Prefetches the entries of the coming hashes. Call it for each hash in turn; a handle is the hash plus the offset. */
    void approach(long[] hashes, int index, long offset) {
        if (index % READ_AHEAD == 0) {
            prefetched = byHandle.prefetch(hashes, index, Math.min(hashes.length, index + READ_AHEAD), offset);
        }
    }

    int state(long handle) {
        return byHandle.get(handle);
    }

    boolean has(long handle) {
        return state(handle) != ABSENT;
    }

    /** The block must be present. */
    long key(long handle) {
        return byHandle.payloadAt(byHandle.slotOf(handle));
    }

    /** The block must be absent. */
    void add(long handle, long key, int state, long parent) {
        if (++addedInEpoch >= Math.max(SHORTEST_EPOCH, entries() / EPOCH_SHARE)) {
            addedInEpoch = 0;
            int next = (epoch + 1) % BlockState.STAMPS;
            epoch = next;
        }
        passOn(key, ABSENT, state);
        byHandle.put(handle, BlockState.withStamp(state, epoch), key, byHandle.linkTo(parent));
    }

    /** The block must be present. A repeat shows that the GPU holds it, but is no further copy. */
    void addCopy(long handle, Tier tier, boolean isRepeat) {
        int slot = byHandle.slotOf(handle);
        int state = byHandle.valueAt(slot);
        update(
                slot,
                BlockState.withStamp(
                        isRepeat ? BlockState.withOneGpuCopy(state) : BlockState.withCopy(state, tier), epoch));
    }

    /** Returns whether there was one. */
    boolean removeCopy(long handle, Tier tier) {
        int slot = byHandle.slotOf(handle);
        int state = byHandle.valueAt(slot);
        if (BlockState.copies(state, tier) == 0) {
            return false;
        }
        int left = BlockState.withoutCopy(state, tier);
        if (left == ABSENT && BlockState.phase(state) == 0) {
            if (BlockState.isOfStateGroup(state)) {
                removals.put(byHandle.payloadAt(slot) + noteScope, 0);
            } else {
                noteRemoval(slot);
            }
        }
        update(slot, left);
        return true;
    }

    /** Call after a batch. */
    void flushRemoval() {
        if (hasRemoval) {
            removals.put(removedKey + noteScope, 0);
            hasRemoval = false;
        }
    }

    /** Whether the engine has removed the block; old removals are forgotten. Any thread. */
    boolean wasRemoved(long key) {
        return removals.get(key + noteScope) != KeyNotes.NONE;
    }

    /** Resets the block's age, as if it had just been stored. Any thread. */
    void touch(long key) {
        hits.put(key + noteScope, epoch);
    }

    /** The handles to evict next. There must be some entry. */
    long[] oldestTails() {
        return Tails.oldest(byHandle, (int) Math.max(1, entries() / EVICTED_SHARE), this::ageAt);
    }

    /** Takes the block out, whatever the engine holds, and returns the state that it had. */
    int drop(long handle) {
        int slot = byHandle.slotOf(handle);
        int state = byHandle.valueAt(slot);
        if (state != ABSENT) {
            flushRemoval();
            removals.erase(byHandle.payloadAt(slot) + noteScope);
            update(slot, ABSENT);
        }
        return state;
    }

    void clear() {
        int slots = byHandle.slots();
        for (int slot = 0; slot < slots; slot++) {
            if (byHandle.valueAt(slot) != ABSENT) {
                passOn(byHandle.payloadAt(slot), byHandle.valueAt(slot), ABSENT);
            }
        }
        byHandle.clear();
        hasRemoval = false;
        noteScope = removals.newScope();
    }

    private void noteRemoval(int slot) {
        if (removedLink != byHandle.linkTo(byHandle.keyAt(slot))) {
            flushRemoval();
        }
        hasRemoval = true;
        removedKey = byHandle.payloadAt(slot);
        removedLink = byHandle.linkAt(slot);
    }

    private int ageAt(int slot) {
        int state = byHandle.valueAt(slot);
        int age = BlockState.isInDoubt(state) ? Tails.OLDEST : ageOf(BlockState.stamp(state));
        int hit = hits.get(byHandle.payloadAt(slot) + noteScope);
        return hit == KeyNotes.NONE ? age : Math.min(age, ageOf(hit));
    }

    private int ageOf(int stamp) {
        return Math.floorMod(epoch - stamp, BlockState.STAMPS);
    }

    private void update(int slot, int after) {
        passOn(byHandle.payloadAt(slot), byHandle.valueAt(slot), after);
        byHandle.setValueAt(slot, after);
    }

    private void passOn(long key, int before, int after) {
        boolean isState = BlockState.isOfStateGroup(before | after);
        if (isState) {
            states += (after == ABSENT ? 0 : 1) - (before == ABSENT ? 0 : 1);
        }
        for (Tier tier : TIERS) {
            boolean isHeld = BlockState.copies(after, tier) > 0;
            if (isHeld != (BlockState.copies(before, tier) > 0)) {
                inTier[tier.ordinal()] += isState ? 0 : isHeld ? 1 : -1;
                if (BlockState.phase(before | after) == 0) {
                    holders.change(key, HolderSets.holder(rank, tier), isHeld);
                }
            }
        }
    }
}
