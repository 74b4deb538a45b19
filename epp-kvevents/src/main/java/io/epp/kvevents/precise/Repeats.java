package io.epp.kvevents.precise;

import io.epp.kvevents.KvEvent;
import io.epp.kvevents.KvEvent.Stored;
import io.epp.kvevents.Tier;
import io.epp.kvevents.table.LongTable;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Tells a re-announcement from a second copy, for one rank. Not thread-safe.
 *
 * <p>With {@code kv_cache_report_mode: full}, vLLM announces a request's hit again from the prompt's start, and still
 * removes each block only once. It can also hold two copies of a block, each with its own store and removal. No field
 * tells the two apart. But a hit is followed in the same batch by the store that continues it, whereas a request that
 * computes from the start has one store for all its blocks. After one such batch the rank is known to re-announce.
 */
final class Repeats {
    private final RankBlocks blocks;
    private List<KvEvent> batch = List.of();
    private @Nullable Set<Long> parentsInBatch;
    private boolean reannounces;

    Repeats(RankBlocks blocks) {
        this.blocks = blocks;
    }

    void setBatch(List<KvEvent> events) {
        batch = events;
        parentsInBatch = null;
    }

    /** For a full-attention group, whose handles are its hashes plus the offset. */
    boolean isRepeat(Stored store, long offset) {
        if (!isFromStart(store) || gpuCopies(store.hashes()[0] + offset) == 0) {
            return false;
        }
        int copiesOfLast = gpuCopies(lastHash(store) + offset);
        reannounces = reannounces || (copiesOfLast > 0 && isContinued(store));
        // Three copies of a whole prompt are far rarer than one prompt sent again and again.
        return reannounces || copiesOfLast > 1;
    }

    /** For a group that keeps only some states, so that its earlier blocks prove nothing. */
    boolean isRepeatOfStates(Stored store, long offset) {
        return isFromStart(store) && ((reannounces && gpuCopies(lastHash(store) + offset) > 0) || isContinued(store));
    }

    private static boolean isFromStart(Stored store) {
        return store.parent() == null
                && store.tokens().length > 0
                && store.tokens().length == (long) store.hashes().length * store.blockSize()
                && Tier.of(store.place().medium()) == Tier.GPU;
    }

    private boolean isContinued(Stored store) {
        if (parentsInBatch == null) {
            parentsInBatch = new HashSet<>();
            for (KvEvent event : batch) {
                if (event instanceof Stored other
                        && other.parent() != null
                        && Tier.of(other.place().medium()) == Tier.GPU) {
                    parentsInBatch.add(inGroup(other.parent(), other));
                }
            }
        }
        return parentsInBatch.contains(inGroup(lastHash(store), store));
    }

    /** The size is part of it, since a partial block continues its own request's full ones. */
    private static long inGroup(long hash, Stored store) {
        return hash
                + LongTable.mix(((long) store.blockSize() << Integer.SIZE)
                        + Objects.requireNonNullElse(store.place().group(), 0));
    }

    private int gpuCopies(long handle) {
        return BlockState.copies(blocks.state(handle), Tier.GPU);
    }

    private static long lastHash(Stored store) {
        return store.hashes()[store.hashes().length - 1];
    }
}
