package io.epp.kvevents.precise;

import io.epp.kvevents.KvEvent;
import io.epp.kvevents.KvEvent.Place;
import io.epp.kvevents.KvEvent.Removed;
import io.epp.kvevents.KvEvent.Stored;
import io.epp.kvevents.Tier;
import io.epp.kvevents.TokenChain;
import io.epp.kvevents.precise.PreciseIndex.Skip;
import io.epp.kvevents.table.HolderSets;
import java.math.BigInteger;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.BooleanSupplier;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/** Decides what one rank's events mean. One thread at a time applies them, and any may read the results. */
@SuppressWarnings("EnumOrdinal") // Ordinals index arrays and never leave the process.
final class IndexedRank {
    /**
     * How things stood after a batch.
     *
     * @param stride every this many of a request's keys ends one of the rank's blocks; 0 until that is known
     * @param needs none unless the model is a hybrid
     */
    @SuppressWarnings("ArrayRecordComponent") // A private copy that nobody changes.
    record Status(
            String model,
            int stride,
            List<StateGroups.Need> needs,
            boolean holdsUnseen,
            boolean isPartial,
            boolean isUsable,
            long size,
            long[] sizeByTier,
            PreciseIndex.Shape shape) {}

    private static final Set<String> FULL_ATTENTION = Set.of("full_attention", "mla_attention", "sink_full_attention");

    private final RankBlocks blocks;
    private final BooleanSupplier makeRoom;
    private final IntSupplier maxAdapters;
    private final AtomicLongArray skipped;
    private final StateGroups states;
    private final Repeats repeats;
    private final UnseenBlocks unseen = new UnseenBlocks();
    private final Set<Long> adapters = ConcurrentHashMap.newKeySet();
    private volatile Status status = new Status(
            "", 0, List.of(), false, false, false, 0, new long[HolderSets.TIERS], PreciseIndex.Shape.UNKNOWN);

    /** A bit for each cache group, modulo 64, known not to be of full attention. Only some stores name the kind. */
    private long otherGroups;

    private boolean isUsable;
    private @Nullable String misfit;
    private int firstGroup;
    private int blockSize;

    /** @param makeRoom may evict from any rank, this one too, and tells whether another block fits */
    IndexedRank(RankBlocks blocks, BooleanSupplier makeRoom, IntSupplier maxAdapters, AtomicLongArray skipped) {
        this.maxAdapters = maxAdapters;
        this.blocks = blocks;
        this.makeRoom = makeRoom;
        this.skipped = skipped;
        states = new StateGroups(blocks, makeRoom);
        repeats = new Repeats(blocks);
    }

    /** No other rank in the index has it, and it is reused after this one is forgotten. */
    int number() {
        return blocks.rank();
    }

    Status status() {
        return status;
    }

    long entries() {
        return blocks.entries();
    }

    boolean hasOnlyOtherAttention() {
        return !isUsable && otherGroups != 0;
    }

    /** The adapter is given as its unsalted {@link TokenChain#root}. */
    boolean hasNamed(long adapter) {
        return adapters.contains(adapter);
    }

    boolean wasRemoved(long key) {
        return blocks.wasRemoved(key);
    }

    void touch(long key) {
        blocks.touch(key);
    }

    void apply(String model, List<KvEvent> events) {
        repeats.setBatch(events);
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
        repeats.setBatch(List.of());
        blocks.flushRemoval();
        // Some replays come without a topic.
        publish(model.isEmpty() ? status.model() : model);
    }

    void joinedLate() {
        unseen.onSign();
        publish(status.model());
    }

    /** Evicts the oldest chain ends. A block in doubt has probably left the engine too, so it does not count as lost. */
    void evict() {
        int lost = 0;
        for (long handle : blocks.oldestTails()) {
            int state = blocks.drop(handle);
            states.onBlockEvicted(handle - Handles.offset(firstGroup));
            lost += state == BlockState.ABSENT || BlockState.isInDoubt(state) ? 0 : 1;
        }
        skip(Skip.MEMORY, lost);
        unseen.onEvicted();
        publish(status.model());
    }

    void clear() {
        blocks.clear();
        unseen.clear();
    }

    private void publish(String model) {
        // The least common multiple of the block size and the keys' spacing, in keys.
        int stride = blockSize == 0
                ? Long.signum(blocks.size())
                : blockSize / Math.min(Integer.lowestOneBit(blockSize), TokenChain.STRIDE);
        status = new Status(
                model,
                stride,
                states.needs(stride),
                unseen.exist(),
                unseen.areMany(),
                isUsable,
                blocks.size(),
                blocks.sizeByTier(),
                new PreciseIndex.Shape(blockSize, misfit));
    }

    private void remove(Removed removal) {
        Tier tier = Tier.of(removal.place().medium());
        int group = groupOf(removal.place());
        boolean isAttention = !isOther(group);
        long offset = Handles.offset(group, isAttention ? removal.place().ownership() : null);
        for (int block = 0; block < removal.hashes().length; block++) {
            blocks.approach(removal.hashes(), block, offset);
            long handle = removal.hashes()[block] + offset;
            boolean wasKnown = blocks.removeCopy(handle, tier);
            if (tier != Tier.GPU) {
                removePieces(handle, tier);
            } else if (isAttention && wasKnown) {
                unseen.onKnownBlockRemoved(blocks.size());
            } else if (isAttention && group == firstGroup && unseen.exist()) {
                unseen.onSign();
            }
        }
    }

    private void removePieces(long chunk, Tier tier) {
        int piece = 0;
        while (blocks.removeCopy(Handles.piece(chunk, piece), tier)) {
            piece++;
        }
    }

    private void store(Stored store) {
        int group = groupOf(store.place());
        learnNames(store, group);
        int count = store.hashes().length;
        if (states.has(group)) {
            boolean isRepeat = repeats.isRepeatOfStates(store, Handles.offset(group));
            skip(Skip.MEMORY, states.store(store, group, firstGroup, isRepeat));
        } else if (isOther(group)) {
            skip(Skip.OTHER_ATTENTION, count);
        } else if (store.tokens().length == 0) {
            addTier(store, group, Skip.UNKNOWN_BLOCK);
        } else if (!tokensFit(store)) {
            misfit = "an event has " + store.tokens().length + " tokens for " + count + " blocks of "
                    + store.blockSize();
            skipAll(Skip.TOKEN_COUNT, store);
        } else if (store.loraId() != null && store.loraName() == null) {
            skipAll(Skip.UNNAMED_ADAPTER, store);
        } else if (store.blockSize() == blockSize || setsBlockSize(store, group)) {
            adoptShape(store, group);
            weigh(store, new Chain(store, group, blockSize).index());
        } else if (group != firstGroup) {
            // The first cache group covers the same tokens, so nothing is missed.
            skip(Skip.BLOCK_SIZE, count);
        } else if (isOnGpu(store)) {
            weigh(store, addTier(store, group, Skip.BLOCK_SIZE));
        } else {
            new Chain(store, group, pieceSize(store.blockSize())).index();
        }
    }

    /** LMCache also lists the token after a chunk, if there is one. */
    private static boolean tokensFit(Stored store) {
        long extra = store.tokens().length - (long) store.hashes().length * store.blockSize();
        return extra == 0 || (extra == 1 && store.tokens().length > 1 && !isOnGpu(store));
    }

    /**
     * The first store may have been of a partial block, which is smaller than all that follow. An offload that names no
     * group may be in chunks of its own size.
     */
    private boolean setsBlockSize(Stored store, int group) {
        if (!isOnGpu(store)) {
            return blocks.size() == 0 && store.place().group() != null;
        }
        return blockSize == 0 || blocks.size() == 0 || (group == firstGroup && store.blockSize() > blockSize);
    }

    private void adoptShape(Stored store, int group) {
        if (store.blockSize() != blockSize && blockSize != 0 && blocks.size() > 0) {
            blocks.clear();
            unseen.onSign();
        }
        if (blockSize == 0 || blocks.size() == 0) {
            blockSize = store.blockSize();
            firstGroup = group;
        }
        misfit = null;
    }

    /** A lookup probes at the end of each of the rank's blocks, so a chunk of another size needs keys there too. */
    private int pieceSize(int chunkSize) {
        int common =
                BigInteger.valueOf(chunkSize).gcd(BigInteger.valueOf(blockSize)).intValue();
        return blockSize != 0 && common % TokenChain.STRIDE == 0 ? common : TokenChain.STRIDE;
    }

    private void learnNames(Stored store, int group) {
        String kind = store.groupKind();
        if (kind != null) {
            otherGroups = FULL_ATTENTION.contains(kind) ? otherGroups & ~(1L << group) : otherGroups | (1L << group);
            states.learn(store, group, kind);
        }
        String name = store.loraName();
        if (name != null) {
            long adapter = TokenChain.root(name, "");
            if (adapters.size() + (adapters.contains(adapter) ? 0 : 1) > maxAdapters.getAsInt()) {
                adapters.clear();
            }
            adapters.add(adapter);
        }
    }

    /** Returns how many blocks were skipped. */
    private int addTier(Stored store, int group, Skip ifUnknown) {
        var chain = new Chain(store, group, blockSize);
        int missed = 0;
        for (long hash : store.hashes()) {
            missed += chain.addKnown(hash + chain.offset) ? 0 : 1;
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

    /** Only the engine's own cache decides whether the rank is partial. */
    private void weigh(Stored store, int missedBlocks) {
        if (isOnGpu(store)) {
            double tokens = store.tokens().length;
            unseen.onStored(tokens, tokens * missedBlocks / Math.max(1, store.hashes().length));
        }
    }

    private boolean isOther(int group) {
        return (otherGroups & (1L << group)) != 0;
    }

    private static boolean isOnGpu(Stored store) {
        return Tier.of(store.place().medium()) == Tier.GPU;
    }

    /** Some offload events name no group though the stores before them did. */
    private int groupOf(Place place) {
        Integer group = place.group();
        return group == null ? firstGroup : group;
    }

    /** Walks along one store, in pieces of a block or less, each of which gets its key from the one before. */
    private final class Chain {
        private final Stored store;
        private final int group;
        private final int pieceSize;
        private final Tier tier;
        private final long offset;
        private final boolean isRepeat;

        /** Null while the piece before is known. */
        private @Nullable Skip broken;

        private long previous = RankBlocks.NO_PARENT;
        private long key;
        private int phase;

        Chain(Stored store, int group, int pieceSize) {
            this.store = store;
            this.group = group;
            this.pieceSize = pieceSize;
            tier = Tier.of(store.place().medium());
            offset = Handles.offset(group, store.place().ownership());
            isRepeat = repeats.isRepeat(store, offset);
        }

        /** Returns how many blocks were skipped for want of a parent that the index never had. */
        int index() {
            begin();
            int orphans = 0;
            for (int block = 0; block < store.hashes().length; block++) {
                blocks.approach(store.hashes(), block, offset);
                long handle = store.hashes()[block] + offset;
                int from = 0;
                for (; store.blockSize() - from > pieceSize; from += pieceSize) {
                    add(Handles.piece(handle, from / pieceSize), block, from, from + pieceSize);
                }
                add(handle, block, from, store.blockSize());
                if (broken != null) {
                    skip(broken, 1);
                    orphans += broken == Skip.UNKNOWN_PARENT ? 1 : 0;
                }
            }
            if (broken == Skip.MEMORY) {
                unseen.onEvicted();
            }
            return orphans;
        }

        /** A known handle keeps its key, since an offload omits the extra keys. Returns whether it was known. */
        boolean addKnown(long handle) {
            long parent = previous;
            if (!moveTo(handle)) {
                return false;
            }
            if (previous == handle) {
                blocks.addCopy(handle, tier, isRepeat);
            } else if (makeRoom.getAsBoolean()) {
                blocks.add(handle, key, BlockState.first(tier, phase, false), parent);
                previous = handle;
            }
            return true;
        }

        private void begin() {
            Long parent = store.parent();
            if (parent == null) {
                key = StoredKeys.root(store);
            } else if (!moveTo(parent + offset)) {
                broken = unseen.wereEvicted() ? Skip.MEMORY : Skip.UNKNOWN_PARENT;
                unseen.onOrphan(parent + offset);
            }
        }

        /** Another owner's block has the key of the engine's own. Returns whether either is known. */
        private boolean moveTo(long handle) {
            long own = handle - offset + Handles.offset(group);
            long found = own == handle || blocks.has(handle) ? handle : own;
            int state = blocks.state(found);
            if (state == BlockState.ABSENT) {
                return false;
            }
            broken = null;
            previous = found;
            key = blocks.key(found);
            phase = BlockState.phase(state);
            return true;
        }

        private void add(long handle, int block, int from, int to) {
            if (addKnown(handle) || broken != null) {
                return;
            }
            long entries = blocks.entries();
            if (!makeRoom.getAsBoolean()
                    || (blocks.entries() < entries && previous != RankBlocks.NO_PARENT && !blocks.has(previous))) {
                broken = Skip.MEMORY;
                return;
            }
            key = StoredKeys.next(key, store, block, from, to);
            phase = (phase + to - from) % TokenChain.STRIDE;
            blocks.add(handle, key, BlockState.first(tier, phase, false), previous);
            previous = handle;
            isUsable = true;
            unseen.onIndexed(handle);
            states.onBlockAdded(handle - Handles.offset(firstGroup), firstGroup);
        }
    }
}
