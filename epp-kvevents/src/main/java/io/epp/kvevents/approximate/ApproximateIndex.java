package io.epp.kvevents.approximate;

import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Guesses each endpoint's cache from the prompts sent to it. Not thread-safe.
 *
 * <p>Every request waits for the call before it, so no call does much. When the pool grows or the memory shrinks, the endpoints
 * give up what they have too much of over the calls that follow.
 */
public final class ApproximateIndex {
    /** The runs that one call evicts at most, beyond those that make room for its own prompt. */
    static final int STEPS = 2048;

    private final LongSupplier maxBytes;
    private @Nullable PoolSnapshot pool;
    private @Nullable Endpoint[] owners = {};
    private @Nullable GuessedCache[] caches = {};
    private long sharedBytes;
    private long fairShare;

    /** The caches in the slots below this one are within their share. */
    private int fitted;

    private long size;
    private long bytes;

    /** The memory is shared evenly between the pool's endpoints. */
    public ApproximateIndex(LongSupplier maxBytes) {
        this.maxBytes = maxBytes;
    }

    /** Forgets the endpoints that have left, and takes a step towards each endpoint's share of the memory. */
    public void follow(PoolSnapshot latest) {
        long limit = maxBytes.getAsLong();
        if (!latest.equals(pool) || limit != sharedBytes) {
            shareOut(latest, limit);
        }
        for (int steps = STEPS; fitted < caches.length; fitted++) {
            GuessedCache cache = caches[fitted];
            if (cache != null) {
                count(cache, -1);
                steps = cache.evict(Long.MAX_VALUE, fairShare, steps);
                count(cache, 1);
            }
            if (steps <= 0) {
                return;
            }
        }
    }

    private void shareOut(PoolSnapshot latest, long limit) {
        @Nullable Endpoint[] members = new Endpoint[latest.slots()];
        @Nullable GuessedCache[] kept = new GuessedCache[latest.slots()];
        size = 0;
        bytes = 0;
        for (Endpoint endpoint : latest.endpoints()) {
            GuessedCache cache = isMember(endpoint) ? caches[endpoint.slot()] : null;
            members[endpoint.slot()] = endpoint;
            kept[endpoint.slot()] = cache;
            if (cache != null) {
                count(cache, 1);
            }
        }
        owners = members;
        caches = kept;
        pool = latest;
        sharedBytes = limit;
        fairShare = limit / Math.max(1, latest.endpoints().size());
        fitted = 0;
    }

    /** How many of the chain's blocks, from the first, each endpoint holds, by its slot. */
    public int[] matchedBlocks(long[] chain) {
        int[] matched = new int[caches.length];
        // Most endpoints hold just the same system prompt, so each is first tried at the length of the last match.
        int usual = 0;
        for (int slot = 0; slot < matched.length; slot++) {
            GuessedCache cache = caches[slot];
            matched[slot] = cache == null ? 0 : cache.match(chain, usual);
            usual = matched[slot] > 0 ? matched[slot] : usual;
        }
        return matched;
    }

    /**
     * Notes that the endpoint was sent this chain. Ignored if the endpoint is not in the pool.
     *
     * @param capacity how many blocks its cache is thought to hold now
     */
    public void record(Endpoint endpoint, long[] chain, long capacity) {
        add(endpoint, chain, capacity, false);
    }

    /** Like {@link #record}, for the start of a prompt that a withdrawal may have taken. The rest of that prompt then matches again. */
    public void restore(Endpoint endpoint, long[] head, long capacity) {
        add(endpoint, head, capacity, true);
    }

    private void add(Endpoint endpoint, long[] chain, long capacity, boolean restores) {
        if (!isMember(endpoint)) {
            return;
        }
        GuessedCache cache = caches[endpoint.slot()];
        if (cache == null) {
            cache = new GuessedCache();
            caches[endpoint.slot()] = cache;
        }
        long maxBlocks = Math.max(1, capacity);
        long room = Math.max(0, Math.min(maxBlocks, GuessedCache.blocksIn(fairShare)));
        count(cache, -1);
        int length = (int) Math.min(chain.length, room);
        if (restores) {
            cache.restore(chain, length);
        } else {
            cache.record(chain, length);
        }
        var unused = cache.evict(maxBlocks, fairShare, STEPS + chain.length);
        count(cache, 1);
    }

    /** Takes back the chain's blocks from that one on. A longer prompt that was recorded meanwhile stops matching there too. */
    public void withdraw(Endpoint endpoint, long[] chain, int from) {
        GuessedCache cache = isMember(endpoint) ? caches[endpoint.slot()] : null;
        if (cache != null) {
            count(cache, -1);
            cache.withdraw(chain, from);
            count(cache, 1);
        }
    }

    /** Blocks held, counted once for each endpoint that holds them. */
    public long size() {
        return size;
    }

    /** What counts against the limit. */
    public long bytes() {
        return bytes;
    }

    private void count(GuessedCache cache, int sign) {
        size += sign * cache.blocks();
        bytes += sign * cache.bytes();
    }

    private boolean isMember(Endpoint endpoint) {
        return endpoint.slot() < owners.length && endpoint.equals(owners[endpoint.slot()]);
    }
}
