package io.epp.kvevents.approximate;

import io.epp.kvevents.Tier;
import io.epp.kvevents.table.HolderSets;
import io.epp.kvevents.table.LongTable;
import io.epp.kvevents.table.MemoryBudget;

/** Which endpoints hold each block of the approximate index, so that a lookup need not ask every one. Not thread-safe. */
final class BlockHolders {
    static final int BYTES_PER_BLOCK = 24;
    private static final int SHARDS = 1024;

    private final LongTable setByHash = new LongTable(SHARDS, false, new MemoryBudget());
    private final HolderSets sets = new HolderSets(new MemoryBudget());

    /** The endpoint in that slot has gained the block, or lost it. */
    void toggle(long hash, int slot) {
        setByHash.put(hash, sets.toggle(setByHash.get(hash), HolderSets.holder(slot, Tier.GPU)));
    }

    /** Along a chain the holders only get fewer, so each stretch with the same holders is found by binary search. */
    void match(long[] chain, int[] blocksBySlot) {
        int held = 0;
        int set = setAt(chain, 0);
        while (set != HolderSets.EMPTY) {
            held++;
            for (int atMost = chain.length; held < atMost; ) {
                int middle = (held + atMost + 1) >>> 1;
                if (setAt(chain, middle - 1) == set) {
                    held = middle;
                } else {
                    atMost = middle - 1;
                }
            }
            int next = setAt(chain, held);
            for (int word = 0; word * Long.SIZE < blocksBySlot.length; word++) {
                long ending = sets.ranks(set, word, Tier.GPU) & ~sets.ranks(next, word, Tier.GPU);
                for (; ending != 0; ending &= ending - 1) {
                    blocksBySlot[word * Long.SIZE + Long.numberOfTrailingZeros(ending)] = held;
                }
            }
            set = next;
        }
    }

    private int setAt(long[] chain, int block) {
        return block < chain.length ? setByHash.get(chain[block]) : HolderSets.EMPTY;
    }
}
