package io.epp.kvevents.precise;

import io.epp.datastore.Endpoint;
import io.epp.kvevents.EventSink;
import io.epp.kvevents.KvEvent;
import io.epp.kvevents.Tier;
import io.epp.kvevents.TierWeights;
import io.epp.kvevents.TokenChain;
import io.epp.kvevents.table.MemoryBudget;
import java.util.BitSet;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The blocks that each rank has said it holds. Any thread may call; a lookup may see part of a batch.
 *
 * <p>Each rank maps its engine's hashes to keys ({@link RankBlocks}), and one table for the pool maps a key to the ranks
 * that hold it ({@link KeyHolders}). Lookups read only the latter.
 */
@SuppressWarnings("EnumOrdinal") // Ordinals index arrays and never leave the process.
public final class PreciseIndex implements EventSink {
    /** How completely the index knows a rank's cache. */
    public enum Coverage {
        COMPLETE,
        /** Many of its recent blocks continue ones that were never seen, so it holds more than the index knows. */
        PARTIAL,
        /** Its topic names another model, of which the request's may be an alias or an adapter not seen so far. */
        OTHER_MODEL,
        /** Nothing that it has published could be indexed, so the index cannot say what it lacks. */
        UNUSABLE,
        /** It has published nothing since it joined or was forgotten. */
        SILENT
    }

    /** One prompt's unbroken run from its first block, on each rank. It does not change. */
    public interface Matches {
        Coverage coverage(Endpoint rank);

        /** The run's length, in keys. For a hybrid model it ends at the last boundary whose state is held. */
        int run(Endpoint rank);

        /** The same, with each key counted at the weight of its best tier. */
        double weighted(Endpoint rank);

        /** Whether the rank holds the full-attention blocks up to the last that the prompt fills. */
        boolean isWhole(Endpoint rank);

        /** Whether the run ends before its full-attention blocks do, for want of a hybrid model's state. */
        boolean lacksState(Endpoint rank);

        /** Whether the rank has lately said that it removed the block after the run. */
        boolean endsAtRemoval(Endpoint rank);

        /** Whether the rank has blocks that the index lacks, and no recent removal shows that the run ends here. */
        boolean mayGoOn(Endpoint rank);

        /** Keeps the run from eviction as if it had just been stored, since an engine publishes nothing for a hit. */
        void touch(Endpoint rank);
    }

    /**
     * What a rank's events say of its blocks.
     *
     * @param blockSize 0 until it is known
     * @param misfit how its latest store with tokens contradicted its own block size, if it did
     */
    public record Shape(int blockSize, @Nullable String misfit) {
        static final Shape UNKNOWN = new Shape(0, null);
    }

    /** Why a stored block is not in the index. */
    public enum Skip {
        /** It continues a block that the index does not have. */
        UNKNOWN_PARENT,
        /** It came without tokens, and the index does not have it in another tier. */
        UNKNOWN_BLOCK,
        /** Its adapter has only the engine's own number. */
        UNNAMED_ADAPTER,
        /** Its cache group is of a kind that the index cannot follow. */
        OTHER_ATTENTION,
        /** The event's tokens do not fill its blocks exactly. */
        TOKEN_COUNT,
        /** Its size is not that of the blocks that the rank already has. */
        BLOCK_SIZE,
        /** The index was full and evicted it, or a block before it, while the engine still held it. */
        MEMORY
    }

    private static final Logger LOG = LoggerFactory.getLogger(PreciseIndex.class);

    /** What a rank's tables take before they hold a block. Only a large pool's are worth counting. */
    private static final int BYTES_PER_RANK = 10 << 10;

    private static final int UNCOUNTED_RANKS = 64;

    /** Adapters' names are remembered for each rank. The pool's number is divided among them, within these bounds. */
    private static final int ADAPTERS_OF_POOL = 16_384;

    private static final int MOST_ADAPTERS = 1024;
    private static final int FEWEST_ADAPTERS = 16;

    private final LongSupplier maxBytes;
    private final MemoryBudget budget = new MemoryBudget();
    private final KeyHolders holders = new KeyHolders(budget);
    private final AtomicLongArray skipped = new AtomicLongArray(Skip.values().length);
    private final KeyNotes hits = new KeyNotes();
    private final KeyNotes removals = new KeyNotes();
    private final BitSet numbersInUse = new BitSet();

    /** The map is replaced as a whole and never changed, so any thread may read it. */
    private volatile Map<Endpoint, IndexedRank> ranks = Map.of();

    private volatile long bytes;
    private boolean hasBeenFull;
    private boolean hasRefusedRank;

    /** At the limit, the rank with the most blocks loses its oldest tails. */
    public PreciseIndex(LongSupplier maxBytes) {
        this.maxBytes = maxBytes;
    }

    @Override
    public synchronized void apply(Endpoint rank, String model, List<KvEvent> events) {
        IndexedRank indexed = ranks.get(rank);
        if (indexed == null && bytesOfRanks(ranks.size() + 1) > maxBytes() / 2) {
            refuse(events);
            return;
        }
        if (indexed == null) {
            indexed = join(rank, model);
        }
        budget.limitTo(maxBytes() - bytesOfRanks(ranks.size()));
        boolean wasNoted = indexed.hasOnlyOtherAttention();
        indexed.apply(model, events);
        if (!wasNoted && indexed.hasOnlyOtherAttention()) {
            LOG.warn(
                    "KV events of {}: no cache group is of full attention, so its prompts are matched approximately",
                    rank);
        }
        holders.flush();
        makeRoom();
        finishChanges();
    }

    @Override
    public synchronized void joinedLate(Endpoint rank) {
        IndexedRank indexed = ranks.get(rank);
        if (indexed != null) {
            indexed.joinedLate();
        }
    }

    @Override
    public synchronized void forget(Endpoint rank) {
        Map<Endpoint, IndexedRank> rest = new HashMap<>(ranks);
        IndexedRank forgotten = rest.remove(rank);
        if (forgotten != null) {
            ranks = rest;
            forgotten.clear();
            finishChanges();
            numbersInUse.clear(forgotten.number());
        }
    }

    /**
     * Follows a prompt on every rank.
     *
     * @param isAdapter whether the caller knows the model to be an adapter; the index also knows those that events named
     * @param keys from {@link TokenChain}, not rooted
     */
    public Matches lookup(String model, boolean isAdapter, String salt, long[] keys, TierWeights weights) {
        return lookup(model, isAdapter, Set.of(model), salt, keys, weights);
    }

    /** The same, given every name of the model if it is a base model, and no name if it is known to be none. */
    public Matches lookup(
            String model, boolean isAdapter, Set<String> baseNames, String salt, long[] keys, TierWeights weights) {
        boolean isBase = !isAdapter && !isNamedAdapter(model);
        long[] rooted = TokenChain.rooted(keys, TokenChain.root(isBase ? "" : model, salt));
        // The ranks are read under the lock, so that no number among them has passed to another rank's keys.
        return holders.read(
                (setByKey, sets) -> new PromptRuns(ranks, isBase ? baseNames : null, rooted, weights, setByKey, sets));
    }

    /** Whether any rank is publishing. */
    public boolean hasPublishers() {
        return !ranks.isEmpty();
    }

    /** Blocks held, counted once for each rank and cache group that holds them. */
    public long size() {
        return ranks.values().stream().mapToLong(rank -> rank.status().size()).sum();
    }

    /** What counts against the limit: the most that the blocks held can take, and a large pool's tables. */
    /** Evicts what a limit that has fallen no longer has room for. */
    public synchronized void trim() {
        if (!ranks.isEmpty()) {
            budget.limitTo(maxBytes() - bytesOfRanks(ranks.size()));
            makeRoom();
            finishChanges();
        }
    }

    public long bytes() {
        return bytes;
    }

    public long maxBytes() {
        return maxBytes.getAsLong();
    }

    /** The rank's blocks in that tier. */
    public long blocks(Endpoint rank, Tier tier) {
        IndexedRank indexed = ranks.get(rank);
        return indexed == null ? 0 : indexed.status().sizeByTier()[tier.ordinal()];
    }

    public Shape shapeOf(Endpoint rank) {
        IndexedRank indexed = ranks.get(rank);
        return indexed == null ? Shape.UNKNOWN : indexed.status().shape();
    }

    /** Blocks passed over or evicted so far. */
    public long skipped(Skip reason) {
        return skipped.get(reason.ordinal());
    }

    private static long bytesOfRanks(int count) {
        return (long) BYTES_PER_RANK * Math.max(0, count - UNCOUNTED_RANKS);
    }

    private int maxAdapters() {
        return Math.max(FEWEST_ADAPTERS, Math.min(MOST_ADAPTERS, ADAPTERS_OF_POOL / Math.max(1, ranks.size())));
    }

    /** The rank stays silent, so its prompts are matched approximately. */
    private void refuse(List<KvEvent> events) {
        for (KvEvent event : events) {
            if (event instanceof KvEvent.Stored store) {
                skipped.addAndGet(Skip.MEMORY.ordinal(), store.hashes().length);
            }
        }
        if (!hasRefusedRank) {
            hasRefusedRank = true;
            LOG.warn(
                    "the precise index has room for only {} ranks in {} bytes, and the others are matched approximately; raise --max-index-size",
                    ranks.size(),
                    maxBytes());
        }
    }

    private IndexedRank join(Endpoint rank, String model) {
        var blocks = new RankBlocks(numbersInUse.nextClearBit(0), holders, budget, hits, removals);
        var indexed = new IndexedRank(blocks, this::makeRoom, this::maxAdapters, skipped);
        numbersInUse.set(indexed.number());
        indexed.apply(model, List.of());
        Map<Endpoint, IndexedRank> all = new HashMap<>(ranks);
        all.put(rank, indexed);
        ranks = all;
        return indexed;
    }

    /** Returns whether there is room for another block. Taking from the largest rank shares the memory evenly. */
    private boolean makeRoom() {
        while (budget.isSpent()) {
            IndexedRank largest = Collections.max(ranks.values(), Comparator.comparingLong(IndexedRank::entries));
            if (largest.entries() == 0) {
                return false;
            }
            largest.evict();
            holders.flush();
            if (!hasBeenFull && skipped(Skip.MEMORY) > 0) {
                hasBeenFull = true;
                LOG.warn(
                        "the precise index is full at {} bytes and evicts blocks that the engines still hold; raise --max-index-size",
                        maxBytes());
            }
        }
        return true;
    }

    private void finishChanges() {
        holders.flush();
        bytes = budget.used() + bytesOfRanks(ranks.size());
    }

    private boolean isNamedAdapter(String model) {
        long adapter = TokenChain.root(model, "");
        for (IndexedRank rank : ranks.values()) {
            if (rank.hasNamed(adapter)) {
                return true;
            }
        }
        return false;
    }
}
