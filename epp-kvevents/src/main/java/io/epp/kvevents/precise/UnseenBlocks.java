package io.epp.kvevents.precise;

import io.epp.kvevents.table.LongTable;
import java.util.Arrays;

/**
 * Judges whether one rank holds blocks that the index lacks. A block is announced once, so one that the picker missed or
 * evicted stays unknown for as long as the engine keeps it. Not thread-safe.
 */
final class UnseenBlocks {
    private static final double PARTIAL_SHARE = 0.1;

    /** A store counts half as much towards that share after this many more tokens. */
    private static final double HALF_LIFE_TOKENS = 1 << 17;

    private static final int MISSING_PARENTS = 256;

    /** The handles that recent orphans continued, each at a place given by its hash. */
    private final long[] missingParents = new long[MISSING_PARENTS];

    private double recentTokens;
    private double recentlyMissed;
    private boolean exist;
    private boolean wereEvicted;
    private long removalsSinceSign;

    /** Whether the engine probably holds blocks that the index has not seen. */
    boolean exist() {
        return exist || areMany();
    }

    /** Whether the index itself let some of them go, which explains the orphans that follow. */
    boolean wereEvicted() {
        return wereEvicted;
    }

    /** Whether many of the recent stores could not be indexed. */
    boolean areMany() {
        return recentlyMissed > 0 && recentlyMissed >= PARTIAL_SHARE * recentTokens;
    }

    /** Notes evidence that the engine holds unseen blocks. */
    void onSign() {
        exist = true;
        removalsSinceSign = 0;
    }

    void onEvicted() {
        onSign();
        wereEvicted = true;
    }

    void onOrphan(long parent) {
        missingParents[placeOf(parent)] = parent;
    }

    /** Once a prefix that orphans continued is announced again, they say nothing about the blocks to come. */
    void onIndexed(long handle) {
        if (recentlyMissed > 0 && missingParents[placeOf(handle)] == handle) {
            missingParents[placeOf(handle)] = 0;
            recentlyMissed = 0;
        }
    }

    void onStored(double tokens, double missedTokens) {
        double kept = Math.exp(-Math.log(2) * tokens / HALF_LIFE_TOKENS);
        recentTokens = recentTokens * kept + tokens;
        recentlyMissed = recentlyMissed * kept + missedTokens;
        if (missedTokens > 0) {
            onSign();
        }
    }

    /** When the engine's cache has turned over with no further sign, the unseen blocks have gone too. */
    void onKnownBlockRemoved(long blocksLeft) {
        if (exist && ++removalsSinceSign > blocksLeft) {
            exist = false;
            wereEvicted = false;
        }
    }

    void clear() {
        Arrays.fill(missingParents, 0);
        recentTokens = 0;
        recentlyMissed = 0;
        exist = false;
        wereEvicted = false;
    }

    private static int placeOf(long handle) {
        return (int) LongTable.mix(handle) & (MISSING_PARENTS - 1);
    }
}
