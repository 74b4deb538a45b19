package io.epp.kvevents.approximate;

import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;
import java.util.Arrays;
import java.util.Objects;
import java.util.function.LongConsumer;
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

    /** In a larger pool, a search of each endpoint's blocks costs more than keeping their holders. */
    static final int SMALL_POOL = 128;

    private record Held(Endpoint owner, BlockLru blocks) {}

    private final LongSupplier maxBytes;
    private @Nullable PoolSnapshot pool;
    private @Nullable Held[] bySlot = new Held[0];
    private @Nullable BlockHolders holders;
    private long sharedBytes;
    private int fairShare;
    private long size;

    /** The memory is shared evenly between the pool's endpoints. */
    public ApproximateIndex(LongSupplier maxBytes) {
        this.maxBytes = maxBytes;
    }

    /** Forgets the endpoints that have left, and shares out the memory again. Free while neither has changed. */
    public void follow(PoolSnapshot latest) {
        long bytes = maxBytes.getAsLong();
        if (latest.equals(pool) && bytes == sharedBytes) {
            return;
        }
        int members = Math.max(1, latest.endpoints().size());
        if (holders == null && members > SMALL_POOL) {
            holders = new BlockHolders();
            Arrays.stream(bySlot).filter(Objects::nonNull).forEach(this::toggleAll);
        }
        long share = bytes / members / bytesPerBlock();
        // A power of two, so that a pool that grows one pod at a time is not copied each time.
        fairShare = Integer.highestOneBit((int) Math.max(1, Math.min(share, MAX_BLOCKS_PER_ENDPOINT)));
        @Nullable Held[] kept = new Held[latest.slots()];
        size = 0;
        for (Endpoint endpoint : latest.endpoints()) {
            Held held = heldBy(endpoint);
            if (held == null) {
                held = new Held(endpoint, new BlockLru(fairShare));
            } else {
                bySlot[endpoint.slot()] = null;
                held = resized(held, Math.min(held.blocks().capacity(), fairShare));
            }
            kept[endpoint.slot()] = held;
            size += held.blocks().size();
        }
        Arrays.stream(bySlot).filter(Objects::nonNull).forEach(this::toggleAll);
        bySlot = kept;
        pool = latest;
        sharedBytes = bytes;
    }

    /** How many of the chain's blocks, from the first, each endpoint holds, by its slot. */
    public int[] matchedBlocks(long[] chain) {
        int[] matched = new int[bySlot.length];
        if (holders != null) {
            holders.match(chain, matched);
            return matched;
        }
        int usual = 0;
        for (int slot = 0; slot < matched.length; slot++) {
            Held held = bySlot[slot];
            if (held != null) {
                matched[slot] = search(held.blocks(), chain, usual);
                usual = matched[slot];
            }
        }
        return matched;
    }

    /** Most endpoints hold just the same system prompt, so the previous endpoint's match is tried first, which takes three probes. */
    private static int search(BlockLru blocks, long[] chain, int guess) {
        if (chain.length == 0 || !blocks.contains(chain[0])) {
            return 0;
        }
        int held = 1;
        int atMost = chain.length;
        while (held < atMost) {
            int length = held < guess && guess <= atMost ? guess : held == guess ? held + 1 : (held + atMost + 1) >>> 1;
            if (blocks.contains(chain[length - 1])) {
                held = length;
            } else {
                atMost = length - 1;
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
        Held held = heldBy(endpoint);
        if (held == null) {
            return;
        }
        size -= held.blocks().size();
        int allowed = (int) Math.max(1, Math.min(capacity, fairShare));
        held = resized(held, allowed);
        bySlot[endpoint.slot()] = held;
        LongConsumer onChange = togglerOf(held);
        for (int block = Math.min(chain.length, allowed) - 1; block >= 0; block--) {
            held.blocks().touch(chain[block], onChange);
        }
        size += held.blocks().size();
    }

    /**
     * Takes back the chain's blocks from that one on. A longer prompt that was recorded meanwhile may match wrongly until it
     * is recorded again or evicted.
     */
    public void withdraw(Endpoint endpoint, long[] chain, int from) {
        Held held = heldBy(endpoint);
        if (held == null) {
            return;
        }
        size -= held.blocks().size();
        LongConsumer onChange = togglerOf(held);
        for (int block = from; block < chain.length; block++) {
            held.blocks().remove(chain[block], onChange);
        }
        size += held.blocks().size();
    }

    /** Blocks held, counted once for each endpoint that holds them. */
    public long size() {
        return size;
    }

    /** What counts against the limit: the most that the blocks held can take. */
    public long bytes() {
        return size * bytesPerBlock();
    }

    private int bytesPerBlock() {
        return BlockLru.BYTES_PER_BLOCK + (holders == null ? 0 : BlockHolders.BYTES_PER_BLOCK);
    }

    private @Nullable Held heldBy(Endpoint endpoint) {
        Held held = endpoint.slot() < bySlot.length ? bySlot[endpoint.slot()] : null;
        return held != null && held.owner().equals(endpoint) ? held : null;
    }

    private Held resized(Held held, int capacity) {
        if (held.blocks().capacity() == capacity) {
            return held;
        }
        var copy = new Held(held.owner(), held.blocks().resized(capacity));
        toggleAll(held);
        toggleAll(copy);
        return copy;
    }

    private void toggleAll(Held held) {
        if (holders != null) {
            held.blocks().forEach(togglerOf(held));
        }
    }

    private LongConsumer togglerOf(Held held) {
        BlockHolders all = holders;
        int slot = held.owner().slot();
        return all == null ? hash -> {} : hash -> all.toggle(hash, slot);
    }
}
