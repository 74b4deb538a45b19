package io.epp.kvevents.precise;

import io.epp.kvevents.Tier;
import io.epp.kvevents.TokenChain;
import io.epp.kvevents.table.HolderSets;

/**
 * Packs what is known of one block into an int, which is never 0: its copies in each tier, its phase, two flags and its
 * stamp. The phase is how many tokens past a multiple of {@link TokenChain#STRIDE} the block ends; requests have keys
 * only for phase 0. The stamp is the rank's epoch at the block's latest store, and wraps round.
 */
@SuppressWarnings("EnumOrdinal") // Ordinals index arrays and never leave the process.
final class BlockState {
    static final int ABSENT = 0;
    static final int STAMPS = 256;

    private static final int COPY_BITS = 6;
    private static final int MAX_COPIES = (1 << COPY_BITS) - 1;
    private static final int PHASE_SHIFT = COPY_BITS * HolderSets.TIERS;
    private static final int ALL_COPIES = (1 << PHASE_SHIFT) - 1;
    private static final int PHASE = (TokenChain.STRIDE - 1) << PHASE_SHIFT;
    private static final int IN_DOUBT = TokenChain.STRIDE << PHASE_SHIFT;
    private static final int OF_STATE_GROUP = IN_DOUBT << 1;
    private static final int STAMP_SHIFT = Integer.SIZE - Byte.SIZE;

    private BlockState() {}

    static int first(Tier tier, int phase, boolean isOfStateGroup) {
        return withPhase(oneCopy(tier), phase) | (isOfStateGroup ? OF_STATE_GROUP : 0);
    }

    static int copies(int state, Tier tier) {
        return (state >>> (COPY_BITS * tier.ordinal())) & MAX_COPIES;
    }

    static int withCopy(int state, Tier tier) {
        int added = copies(state, tier) == MAX_COPIES ? state : state + oneCopy(tier);
        return tier == Tier.GPU ? added & ~IN_DOUBT : added;
    }

    static int withOneGpuCopy(int state) {
        return withCopy(state & ~(MAX_COPIES * oneCopy(Tier.GPU)), Tier.GPU);
    }

    /** There must be a copy in that tier. */
    static int withoutCopy(int state, Tier tier) {
        int left = state - oneCopy(tier);
        if (tier == Tier.GPU) {
            left = copies(left, tier) == 0 ? left & ~IN_DOUBT : left | IN_DOUBT;
        }
        return (left & ALL_COPIES) == 0 ? ABSENT : left;
    }

    /** Whether its latest event was a removal from the GPU, so that the copies left may be mere re-announcements. */
    static boolean isInDoubt(int state) {
        return (state & IN_DOUBT) != 0;
    }

    static boolean isOfStateGroup(int state) {
        return (state & OF_STATE_GROUP) != 0;
    }

    static int phase(int state) {
        return (state & PHASE) >>> PHASE_SHIFT;
    }

    static int withPhase(int state, int phase) {
        return (state & ~PHASE) | (phase << PHASE_SHIFT);
    }

    static int stamp(int state) {
        return state >>> STAMP_SHIFT;
    }

    static int withStamp(int state, int stamp) {
        return (state & ((1 << STAMP_SHIFT) - 1)) | (stamp << STAMP_SHIFT);
    }

    private static int oneCopy(Tier tier) {
        return 1 << (COPY_BITS * tier.ordinal());
    }
}
