package io.epp.kvevents;

/**
 * One rank's blocks by handle, each with its key and its number of copies in each tier. Keeps {@link KeyHolders} in
 * step. Not thread-safe.
 *
 * <p>A block's state is an int: a byte of copies for each tier, then its phase, then whether it is in doubt. The phase
 * is how many tokens past a multiple of {@link TokenChain#STRIDE} the block ends; requests have keys only for phase 0.
 */
@SuppressWarnings("EnumOrdinal") // Ordinals index arrays and never leave the process.
final class RankBlocks {
    static final int ABSENT = 0;

    private static final Tier[] TIERS = Tier.values();
    private static final int SHARDS = 32;
    private static final int READ_AHEAD = 64;
    private static final int MAX_COPIES = 0xFF;
    private static final int PHASE_SHIFT = Byte.SIZE * HolderSets.TIERS;
    private static final int ALL_COPIES = (1 << PHASE_SHIFT) - 1;

    /** The last word on it was a removal from the GPU, so the copies left there may be mere re-announcements. */
    private static final int IN_DOUBT = TokenChain.STRIDE << PHASE_SHIFT;

    /** Finding the blocks in doubt takes a pass over all, which waits until one in this many would go. */
    private static final int SWEEP_RATIO = 16;

    private final int rank;
    private final KeyHolders holders;
    private final LongTable byHandle;
    private final long[] inTier = new long[TIERS.length];
    private long inDoubt;

    @SuppressWarnings("unused")
    private int prefetched;

    RankBlocks(int rank, KeyHolders holders, MemoryBudget budget) {
        this.rank = rank;
        this.holders = holders;
        byHandle = new LongTable(SHARDS, true, budget);
    }

    long size() {
        return byHandle.size();
    }

    long[] sizeByTier() {
        return inTier.clone();
    }

    /** Call for each hash in turn, whose handle is that much more; it reads ahead now and then. */
    void approach(long[] hashes, int index, long offset) {
        if (index % READ_AHEAD == 0) {
            prefetched = byHandle.prefetch(hashes, index, Math.min(hashes.length, index + READ_AHEAD), offset);
        }
    }

    int state(long handle) {
        return byHandle.get(handle);
    }

    /** The block must be present. */
    long key(long handle) {
        return byHandle.payload(handle);
    }

    static int phase(int state) {
        return (state >>> PHASE_SHIFT) % TokenChain.STRIDE;
    }

    void addFirstCopy(long handle, long key, int phase, Tier tier) {
        update(handle, key, ABSENT, (phase << PHASE_SHIFT) + oneCopy(tier));
    }

    void addCopy(long handle, long key, int state, Tier tier) {
        int added = copies(state, tier) == MAX_COPIES ? state : state + oneCopy(tier);
        update(handle, key, state, tier == Tier.GPU ? added & ~IN_DOUBT : added);
    }

    void removeCopy(long handle, Tier tier) {
        int state = state(handle);
        if (copies(state, tier) == 0) {
            return;
        }
        int left = state - oneCopy(tier);
        if (tier == Tier.GPU) {
            left = copies(left, tier) == 0 ? left & ~IN_DOUBT : left | IN_DOUBT;
        }
        update(handle, key(handle), state, left);
    }

    /** An engine that announces reused blocks again removes them only once, so they would stay for ever. */
    void dropCopiesInDoubt() {
        if (inDoubt * SWEEP_RATIO <= size()) {
            return;
        }
        int doubted = IN_DOUBT | (MAX_COPIES * oneCopy(Tier.GPU));
        byHandle.rewriteAll(
                (handle, state, key) -> (state & IN_DOUBT) == 0 ? state : transition(key, state, state & ~doubted));
    }

    void clear() {
        byHandle.rewriteAll((handle, state, key) -> transition(key, state, ABSENT));
    }

    private void update(long handle, long key, int before, int after) {
        byHandle.put(handle, transition(key, before, after), key);
    }

    /** Passes on what changed, and returns the state to keep. */
    private int transition(long key, int before, int after) {
        inDoubt += Integer.signum(after & IN_DOUBT) - Integer.signum(before & IN_DOUBT);
        for (Tier tier : TIERS) {
            boolean isHeld = copies(after, tier) > 0;
            if (isHeld != (copies(before, tier) > 0)) {
                inTier[tier.ordinal()] += isHeld ? 1 : -1;
                if (phase(before | after) == 0) {
                    holders.change(key, HolderSets.holder(rank, tier), isHeld);
                }
            }
        }
        return (after & ALL_COPIES) == 0 ? ABSENT : after;
    }

    private static int oneCopy(Tier tier) {
        return 1 << (Byte.SIZE * tier.ordinal());
    }

    private static int copies(int state, Tier tier) {
        return (state >>> (Byte.SIZE * tier.ordinal())) & MAX_COPIES;
    }
}
