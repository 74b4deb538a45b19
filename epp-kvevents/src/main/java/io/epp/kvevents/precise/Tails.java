package io.epp.kvevents.precise;

import io.epp.kvevents.table.LongTable;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/**
 * Chooses the blocks that a rank can best do without. A block is of use only while all before it are known, so only one
 * with no child may go, which may in turn leave its parent with none. Of those the oldest goes first. A prefix therefore
 * outlives everything that continues it, however long ago it was stored.
 *
 * <p>No counts or queues are kept between evictions. Each finds them afresh in two passes over the rank's table, and
 * takes a fixed share of the blocks, so the cost for each block stored is constant.
 */
final class Tails {
    static final int OLDEST = BlockState.STAMPS;

    private final LongTable blocks;
    private final IntUnaryOperator ageAt;

    /** For each slot, how many children it has. Once it has none, the next slot in its age's stack. */
    private final int[] childrenOrNext;

    private final int[] topByAge = new int[OLDEST + 1];

    private Tails(LongTable blocks, IntUnaryOperator ageAt) {
        this.blocks = blocks;
        this.ageAt = ageAt;
        childrenOrNext = new int[blocks.slots()];
        Arrays.fill(topByAge, LongTable.NO_SLOT);
    }

    /**
     * The handles of at least one block of a table that is not empty, and at most {@code count}.
     *
     * @param ageAt of the block in a slot, from 0 to {@link #OLDEST}
     */
    static long[] oldest(LongTable blocks, int count, IntUnaryOperator ageAt) {
        return new Tails(blocks, ageAt).take(count);
    }

    private long[] take(int count) {
        stackLeaves();
        long[] handles = new long[count];
        int taken = 0;
        for (int age = OLDEST; age >= 0; age--) {
            while (taken < count && topByAge[age] != LongTable.NO_SLOT) {
                int slot = topByAge[age];
                topByAge[age] = childrenOrNext[slot];
                handles[taken++] = blocks.keyAt(slot);
                int parent = parentOf(slot);
                if (parent != LongTable.NO_SLOT && --childrenOrNext[parent] == 0) {
                    push(parent, Math.min(age, ageAt.applyAsInt(parent)));
                }
            }
        }
        return taken > 0 ? Arrays.copyOf(handles, taken) : any(count);
    }

    /** A hybrid model's state is no child of its block, but goes with it. */
    private void stackLeaves() {
        for (int slot = 0; slot < childrenOrNext.length; slot++) {
            int state = blocks.valueAt(slot);
            int parent =
                    state == BlockState.ABSENT || BlockState.isOfStateGroup(state) ? LongTable.NO_SLOT : parentOf(slot);
            if (parent != LongTable.NO_SLOT) {
                childrenOrNext[parent]++;
            }
        }
        for (int slot = 0; slot < childrenOrNext.length; slot++) {
            int state = blocks.valueAt(slot);
            if (state != BlockState.ABSENT
                    && childrenOrNext[slot] == 0
                    && (!BlockState.isOfStateGroup(state) || parentOf(slot) == LongTable.NO_SLOT)) {
                push(slot, ageAt.applyAsInt(slot));
            }
        }
    }

    private void push(int slot, int age) {
        childrenOrNext[slot] = topByAge[age];
        topByAge[age] = slot;
    }

    private int parentOf(int slot) {
        return blocks.slotLinkedBy(blocks.linkAt(slot));
    }

    /** Events that contradict each other can make blocks each other's parents, so that none is a tail. */
    private long[] any(int count) {
        return IntStream.range(0, childrenOrNext.length)
                .filter(slot -> blocks.valueAt(slot) != BlockState.ABSENT)
                .limit(count)
                .mapToLong(blocks::keyAt)
                .toArray();
    }
}
