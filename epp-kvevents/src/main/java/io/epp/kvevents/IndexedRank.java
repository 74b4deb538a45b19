package io.epp.kvevents;

import io.epp.kvevents.KvEvent.Place;
import io.epp.kvevents.KvEvent.Removed;
import io.epp.kvevents.KvEvent.Stored;
import io.epp.kvevents.PreciseIndex.Skip;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLongArray;
import org.jspecify.annotations.Nullable;

/** Decides what one rank's events mean. One thread at a time applies them, and any may read the results. */
@SuppressWarnings("EnumOrdinal") // Ordinals index arrays and never leave the process.
final class IndexedRank {
    /**
     * How things stood after a batch.
     *
     * @param stride every this many of a request's keys ends one of the rank's blocks; 0 until that is known
     */
    @SuppressWarnings("ArrayRecordComponent") // A private copy that nobody changes.
    record Status(
            String model,
            int stride,
            boolean isPartial,
            boolean isUsable,
            long size,
            long[] sizeByTier,
            PreciseIndex.Shape shape) {}

    private static final Set<String> FULL_ATTENTION = Set.of("full_attention", "mla_attention", "sink_full_attention");
    private static final int MAX_ADAPTERS = 1024;
    private static final double PARTIAL_SHARE = 0.1;

    /** A store counts half as much towards that share after this many more tokens. */
    private static final double HALF_LIFE_TOKENS = 1 << 17;

    private final int number;
    private final RankBlocks blocks;
    private final MemoryBudget budget;
    private final AtomicLongArray skipped;
    private final Set<Long> adapters = ConcurrentHashMap.newKeySet();
    private volatile Status status =
            new Status("", 0, false, false, 0, new long[HolderSets.TIERS], PreciseIndex.Shape.UNKNOWN);

    /** A bit for each cache group, modulo 64, known not to be of full attention. Only some stores name the kind. */
    private long otherGroups;

    private boolean isUsable;
    private @Nullable String misfit;
    private int firstGroup;
    private int blockSize;
    private double recentTokens;
    private double recentlyMissed;

    IndexedRank(int number, KeyHolders holders, MemoryBudget budget, AtomicLongArray skipped) {
        this.number = number;
        this.budget = budget;
        this.skipped = skipped;
        blocks = new RankBlocks(number, holders, budget);
    }

    /** No other rank in the index has it, and it is reused after this one is forgotten. */
    int number() {
        return number;
    }

    Status status() {
        return status;
    }

    boolean hasOnlyOtherAttention() {
        return !isUsable && otherGroups != 0;
    }

    /** The adapter is given as its unsalted {@link TokenChain#root}. */
    boolean hasNamed(long adapter) {
        return adapters.contains(adapter);
    }

    void apply(String model, List<KvEvent> events) {
        for (KvEvent event : events) {
            if (event instanceof Stored store) {
                store(store);
            } else if (event instanceof Removed removal) {
                remove(removal);
            } else {
                clear();
                isUsable = true;
            }
        }
        // The least common multiple of the block size and the keys' spacing, in keys.
        int stride = blockSize == 0 ? 0 : blockSize / Math.min(Integer.lowestOneBit(blockSize), TokenChain.STRIDE);
        status = new Status(
                // Some replays come without a topic.
                model.isEmpty() ? status.model() : model,
                stride,
                recentlyMissed > 0 && recentlyMissed >= PARTIAL_SHARE * recentTokens,
                isUsable,
                blocks.size(),
                blocks.sizeByTier(),
                new PreciseIndex.Shape(blockSize, misfit));
    }

    void clear() {
        blocks.clear();
        recentTokens = 0;
        recentlyMissed = 0;
    }

    private void remove(Removed removal) {
        Tier tier = Tier.of(removal.place().medium());
        int group = groupOf(removal.place());
        for (int block = 0; block < removal.hashes().length; block++) {
            blocks.removeCopy(handleAt(removal.hashes(), block, group), tier);
        }
    }

    private void store(Stored store) {
        int group = groupOf(store.place());
        learnNames(store, group);
        int count = store.hashes().length;
        if ((otherGroups & (1L << group)) != 0) {
            skip(Skip.OTHER_ATTENTION, count);
        } else if (store.tokens().length == 0) {
            addTier(store, group, Skip.UNKNOWN_BLOCK);
        } else if (store.tokens().length != (long) count * store.blockSize()) {
            misfit = "an event has " + store.tokens().length + " tokens for " + count + " blocks of "
                    + store.blockSize();
            skipAll(Skip.TOKEN_COUNT, store);
        } else if (store.loraId() != null && store.loraName() == null) {
            skipAll(Skip.UNNAMED_ADAPTER, store);
        } else if (store.blockSize() == blockSize || blocks.size() == 0 || outgrows(store, group)) {
            if (store.blockSize() != blockSize) {
                blocks.clear();
            }
            if (blocks.size() == 0) {
                blockSize = store.blockSize();
                firstGroup = group;
            }
            misfit = null;
            weigh(store, chain(store, group));
        } else if (group == firstGroup) {
            weigh(store, addTier(store, group, Skip.BLOCK_SIZE));
        } else {
            // The first group speaks for the same tokens, so nothing is missed.
            skip(Skip.BLOCK_SIZE, count);
        }
    }

    /** The first store may have been of a partial block, which is smaller than all that follow. */
    private boolean outgrows(Stored store, int group) {
        return group == firstGroup
                && store.blockSize() > blockSize
                && Tier.of(store.place().medium()) == Tier.GPU;
    }

    private void learnNames(Stored store, int group) {
        String kind = store.groupKind();
        if (kind != null) {
            otherGroups = FULL_ATTENTION.contains(kind) ? otherGroups & ~(1L << group) : otherGroups | (1L << group);
        }
        String name = store.loraName();
        if (name != null) {
            long adapter = TokenChain.root(name, "");
            if (adapters.size() == MAX_ADAPTERS && !adapters.contains(adapter)) {
                adapters.clear();
            }
            adapters.add(adapter);
        }
    }

    /** Returns how many blocks were skipped. A known handle keeps its key, since an offload omits the extra keys. */
    private int chain(Stored store, int group) {
        if (budget.isSpent()) {
            blocks.dropCopiesInDoubt();
        }
        Tier tier = Tier.of(store.place().medium());
        Long parent = store.parent();
        @Nullable Skip broken = null;
        long key = 0;
        int phase = 0;
        if (parent == null) {
            key = StoredKeys.root(store);
        } else if (blocks.state(handle(parent, group)) == RankBlocks.ABSENT) {
            broken = Skip.UNKNOWN_PARENT;
        } else {
            key = blocks.key(handle(parent, group));
            phase = RankBlocks.phase(blocks.state(handle(parent, group)));
        }
        int missed = 0;
        for (int block = 0; block < store.hashes().length; block++) {
            long handle = handleAt(store.hashes(), block, group);
            int state = blocks.state(handle);
            if (state != RankBlocks.ABSENT) {
                broken = null;
                key = blocks.key(handle);
                phase = RankBlocks.phase(state);
                blocks.addCopy(handle, key, state, tier);
            } else if (broken == null && !budget.isSpent()) {
                key = StoredKeys.next(key, store, block);
                phase = (phase + blockSize) % TokenChain.STRIDE;
                blocks.addFirstCopy(handle, key, phase, tier);
                isUsable = true;
            } else {
                broken = broken == null ? Skip.MEMORY : broken;
                skip(broken, 1);
                missed++;
            }
        }
        return missed;
    }

    /** Returns how many blocks were skipped. */
    private int addTier(Stored store, int group, Skip ifUnknown) {
        Tier tier = Tier.of(store.place().medium());
        int missed = 0;
        for (int block = 0; block < store.hashes().length; block++) {
            long handle = handleAt(store.hashes(), block, group);
            int state = blocks.state(handle);
            if (state == RankBlocks.ABSENT) {
                missed++;
            } else {
                blocks.addCopy(handle, blocks.key(handle), state, tier);
            }
        }
        skip(ifUnknown, missed);
        return missed;
    }

    private void skipAll(Skip reason, Stored store) {
        skip(reason, store.hashes().length);
        weigh(store, store.hashes().length);
    }

    private void skip(Skip reason, int count) {
        skipped.addAndGet(reason.ordinal(), count);
    }

    private void weigh(Stored store, int missedBlocks) {
        double tokens = store.tokens().length;
        double kept = Math.exp(-Math.log(2) * tokens / HALF_LIFE_TOKENS);
        recentTokens = recentTokens * kept + tokens;
        recentlyMissed = recentlyMissed * kept + tokens * missedBlocks / Math.max(1, store.hashes().length);
    }

    /** Some offload events name no group though the stores before them did. */
    private int groupOf(Place place) {
        Integer group = place.group();
        return group == null ? firstGroup : group;
    }

    private long handleAt(long[] hashes, int block, int group) {
        blocks.approach(hashes, block, handle(0, group));
        return handle(hashes[block], group);
    }

    /** Groups share the engine's hashes but hold their blocks apart. */
    private static long handle(long hash, int group) {
        return hash + LongTable.mix(group);
    }
}
