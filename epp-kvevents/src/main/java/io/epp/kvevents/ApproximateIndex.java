package io.epp.kvevents;

import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Guesses each endpoint's cache from the prompts sent to it. Not thread-safe.
 *
 * <p>A prompt is a chain of block hashes, each covering everything before it. Chains are recorded tail first, so a
 * block is always newer than those that follow it and tails are evicted before heads. An endpoint that holds a block
 * therefore holds all earlier ones, and the length of a match is found by binary search.
 */
public final class ApproximateIndex {
    private static final int MAX_BLOCKS_PER_ENDPOINT = 1 << 28;

    private record Held(Endpoint owner, BlockLru blocks) {}

    private final LongSupplier maxBytes;
    private @Nullable PoolSnapshot pool;
    private @Nullable Held[] bySlot = new Held[0];
    private int fairShare;
    private long size;

    /** The memory is shared evenly between the pool's endpoints. */
    public ApproximateIndex(LongSupplier maxBytes) {
        this.maxBytes = maxBytes;
    }

    /** Forgets the endpoints that have left. Free while the snapshot is the same. */
    public void follow(PoolSnapshot latest) {
        if (latest.equals(pool)) {
            return;
        }
        long share = maxBytes.getAsLong()
                / BlockLru.BYTES_PER_BLOCK
                / Math.max(1, latest.endpoints().size());
        // A power of two, so that a pool that grows one pod at a time is not copied each time.
        fairShare = Integer.highestOneBit((int) Math.max(1, Math.min(share, MAX_BLOCKS_PER_ENDPOINT)));
        @Nullable Held[] kept = new Held[latest.slots()];
        size = 0;
        for (Endpoint endpoint : latest.endpoints()) {
            BlockLru known = blocksOf(endpoint);
            BlockLru blocks = known == null ? new BlockLru(fairShare) : known;
            if (blocks.capacity() > fairShare) {
                blocks = blocks.resized(fairShare);
            }
            kept[endpoint.slot()] = new Held(endpoint, blocks);
            size += blocks.size();
        }
        bySlot = kept;
        pool = latest;
    }

    /** How many of the chain's blocks, from the first, the endpoint holds. */
    public int matchedBlocks(Endpoint endpoint, long[] chain) {
        BlockLru blocks = blocksOf(endpoint);
        if (blocks == null || chain.length == 0 || !blocks.contains(chain[0])) {
            return 0;
        }
        int held = 1;
        int atMost = chain.length;
        while (held < atMost) {
            int middle = (held + atMost + 1) >>> 1;
            if (blocks.contains(chain[middle - 1])) {
                held = middle;
            } else {
                atMost = middle - 1;
            }
        }
        return held;
    }

    /**
     * Notes that the endpoint was sent this chain. Ignored if the endpoint is not in the pool.
     *
     * @param capacity how many blocks its cache is thought to hold now
     */
    public void record(Endpoint endpoint, long[] chain, long capacity) {
        BlockLru blocks = blocksOf(endpoint);
        if (blocks == null) {
            return;
        }
        size -= blocks.size();
        int allowed = (int) Math.max(1, Math.min(capacity, fairShare));
        if (blocks.capacity() != allowed) {
            blocks = blocks.resized(allowed);
            bySlot[endpoint.slot()] = new Held(endpoint, blocks);
        }
        for (int block = Math.min(chain.length, allowed) - 1; block >= 0; block--) {
            blocks.touch(chain[block]);
        }
        size += blocks.size();
    }

    /** Blocks held, counted once for each endpoint that holds them. */
    public long size() {
        return size;
    }

    private @Nullable BlockLru blocksOf(Endpoint endpoint) {
        Held held = endpoint.slot() < bySlot.length ? bySlot[endpoint.slot()] : null;
        return held != null && held.owner().equals(endpoint) ? held.blocks() : null;
    }
}
