package io.epp.kvevents.approximate;

import java.util.Arrays;

/**
 * The blocks that one endpoint is thought to hold, evicted as an engine evicts them: the least recently used first, and a
 * prompt's tail before its head. Not thread-safe.
 *
 * <p>A prompt is a chain of block hashes, each covering everything before it. Every block belongs to the newest prompt that
 * had it, so what is left to an older prompt is one unbroken run, from where the last newer one branched off. Only runs are
 * indexed. Recording a prompt thus costs an array copy and a step for each run along it, which is one or two for a conversation,
 * instead of a table write for each block.
 */
final class GuessedCache {
    /** Copying this many hashes is about as much work as evicting a run. */
    private static final int BLOCKS_PER_STEP = 64;

    private final RunLru runs = new RunLru();

    long blocks() {
        return runs.blocks();
    }

    long bytes() {
        return runs.bytes();
    }

    /** The most blocks of one prompt that fit in that memory. */
    static long blocksIn(long bytes) {
        return (bytes - RunLru.BYTES_PER_RUN) / Long.BYTES;
    }

    /** How many of the chain's blocks, from the first, are held. A right guess spares the search. */
    int match(long[] chain, int guess) {
        int held = 0;
        for (int run = runAt(chain, 0); run != RunLru.NONE; run = runAt(chain, held)) {
            held += shared(run, chain, held, guess - held);
        }
        return held;
    }

    /** Makes that many of the chain's first blocks the newest. */
    void record(long[] chain, int length) {
        long[] kept = length == chain.length ? chain : Arrays.copyOf(chain, length);
        withdraw(kept, 0);
        if (length > 0) {
            runs.add(kept[0], length == 1 ? RunLru.NO_REST : Arrays.copyOfRange(kept, 1, length));
        }
    }

    /** Puts back what a withdrawal took of that many blocks. The runs that it cut off then match again, even past the chain's end. */
    void restore(long[] chain, int length) {
        for (int end = match(chain, 0); end < length; end = match(chain, 0)) {
            do {
                end++;
            } while (end < length && runAt(chain, end) == RunLru.NONE);
            record(chain, end);
        }
    }

    /** Removes the chain's blocks from that one on. */
    void withdraw(long[] chain, int from) {
        int at = 0;
        for (int run = runAt(chain, 0); run != RunLru.NONE; run = runAt(chain, at)) {
            int shared = shared(run, chain, at, 0);
            if (at >= from) {
                runs.dropFront(run, shared);
            } else if (at + shared > from) {
                long[] rest = runs.restOf(run);
                runs.keepFront(run, from - at);
                if (shared <= rest.length && runs.find(rest[shared - 1]) == RunLru.NONE) {
                    runs.add(rest[shared - 1], Arrays.copyOfRange(rest, shared, rest.length));
                }
            }
            at += shared;
        }
        // An earlier withdrawal may have left a run that begins just here, which the match would now go on into.
        int left = runAt(chain, from);
        if (left != RunLru.NONE) {
            runs.dropFront(left, shared(left, chain, from, 0));
        }
    }

    /** Evicts until both limits hold or the steps are used up, and gives the steps that are left. */
    int evict(long maxBlocks, long maxBytes, int steps) {
        int left = steps;
        while (left > 0 && runs.oldest() != RunLru.NONE && (blocks() > maxBlocks || bytes() > maxBytes)) {
            long excess = Math.max(blocks() - maxBlocks, -Math.floorDiv(maxBytes - bytes(), Long.BYTES));
            int kept = (int) Math.max(0, 1 + runs.restOf(runs.oldest()).length - excess);
            runs.keepFront(runs.oldest(), kept);
            left -= 1 + kept / BLOCKS_PER_STEP;
        }
        return left;
    }

    private int runAt(long[] chain, int block) {
        return block < chain.length ? runs.find(chain[block]) : RunLru.NONE;
    }

    /** How many blocks the run has in common with the chain from {@code start}, where it begins. Equal hashes mean equal prefixes, so a binary search finds it. */
    private int shared(int run, long[] chain, int start, int guess) {
        long[] rest = runs.restOf(run);
        int same = 1;
        int atMost = Math.min(1 + rest.length, chain.length - start);
        while (same < atMost) {
            int length = same < guess && guess <= atMost ? guess : same == guess ? same + 1 : (same + atMost + 1) >>> 1;
            if (rest[length - 2] == chain[start + length - 1]) {
                same = length;
            } else {
                atMost = length - 1;
            }
        }
        return same;
    }
}
