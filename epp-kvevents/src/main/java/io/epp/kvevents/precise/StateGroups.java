package io.epp.kvevents.precise;

import io.epp.kvevents.KvEvent.Stored;
import io.epp.kvevents.Tier;
import io.epp.kvevents.TokenChain;
import io.epp.kvevents.table.LongTable;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BooleanSupplier;

/**
 * Follows the Mamba and sliding-window cache groups of one rank's hybrid model. The engine can resume a prompt only at
 * a boundary where each of them holds its state: the Mamba block that ends there, or the window's blocks before it.
 *
 * <p>Their events list only the hashes that are kept, with no positions, so tokens cannot place them. But all groups
 * give one boundary the same hash. A state therefore takes its key from the full-attention block with that hash,
 * whichever of the two comes first. Not thread-safe.
 */
final class StateGroups {
    /** To resume at a boundary, the group must hold it and others before it: {@code count} in all, this many keys apart. */
    record Need(int group, int count, int step) {}

    private record Group(int blockSize, int window) {}

    /** Bounds the work for each block. Real models have a few groups. */
    private static final int MAX_GROUPS = 64;

    /** The phase of a state that has no key yet, which keeps it from lookups. */
    private static final int UNPLACED = 1;

    private final RankBlocks blocks;
    private final BooleanSupplier makeRoom;
    private final Map<Integer, Group> groups = new TreeMap<>();

    StateGroups(RankBlocks blocks, BooleanSupplier makeRoom) {
        this.blocks = blocks;
        this.makeRoom = makeRoom;
    }

    /** The key of a group's state at the end of the full-attention block with that key. */
    static long keyOf(long blockKey, int group) {
        return blockKey + LongTable.mix(group + 1L);
    }

    /** The store must name its group's kind. */
    void learn(Stored store, int group, String kind) {
        Integer window = kind.startsWith("sliding_window") ? store.slidingWindow() : null;
        if (!kind.equals("mamba") && window == null) {
            groups.remove(group);
        } else if (groups.containsKey(group) || groups.size() < MAX_GROUPS) {
            // The events of partial blocks give a smaller size.
            int known = groups.getOrDefault(group, new Group(0, 0)).blockSize();
            groups.put(group, new Group(Math.max(known, store.blockSize()), window == null ? 0 : window));
        }
    }

    boolean has(int group) {
        return !groups.isEmpty() && groups.containsKey(group);
    }

    /** The cheapest to check come first. */
    List<Need> needs(int stride) {
        List<Need> needs = new ArrayList<>();
        long unit = (long) Math.max(1, stride) * TokenChain.STRIDE;
        groups.forEach((number, group) -> {
            long size = Math.max(1, group.blockSize());
            long step = size % unit == 0 ? size : unit;
            int count = step % size == 0 ? blocksFor(group.window(), step) : 1;
            needs.add(new Need(number, count, (int) (step / TokenChain.STRIDE)));
        });
        needs.sort(Comparator.comparingInt(Need::count));
        return List.copyOf(needs);
    }

    /**
     * Returns how many states found no room. A repeat lists every block from the prompt's start, held or not, and proves
     * only those that its end needs.
     */
    int store(Stored store, int group, int attentionGroup, boolean isRepeat) {
        Tier tier = Tier.of(store.place().medium());
        long[] hashes = store.hashes();
        int window = groups.getOrDefault(group, new Group(0, 0)).window();
        int first = isRepeat ? Math.max(0, hashes.length - blocksFor(window, Math.max(1, store.blockSize()))) : 0;
        int missed = 0;
        for (int i = first; i < hashes.length; i++) {
            long handle = hashes[i] + Handles.offset(group);
            if (blocks.has(handle)) {
                blocks.addCopy(handle, tier, isRepeat);
            } else if (makeRoom.getAsBoolean()) {
                add(hashes[i], group, attentionGroup, BlockState.first(tier, UNPLACED, true));
            } else {
                missed++;
            }
        }
        return missed;
    }

    /** Gives keys to the states that came before the full-attention block with that hash. */
    void onBlockAdded(long hash, int attentionGroup) {
        if (groups.isEmpty()) {
            return;
        }
        for (int group : groups.keySet()) {
            long handle = hash + Handles.offset(group);
            if (BlockState.phase(blocks.state(handle)) != 0) {
                add(hash, group, attentionGroup, blocks.drop(handle));
            }
        }
    }

    void onBlockEvicted(long hash) {
        groups.keySet().forEach(group -> blocks.drop(hash + Handles.offset(group)));
    }

    private void add(long hash, int group, int attentionGroup, int state) {
        long block = hash + Handles.offset(attentionGroup);
        boolean isPlaced = blocks.has(block) && BlockState.phase(blocks.state(block)) == 0;
        blocks.add(
                hash + Handles.offset(group),
                isPlaced ? keyOf(blocks.key(block), group) : 0,
                BlockState.withPhase(state, isPlaced ? 0 : UNPLACED),
                block);
    }

    /** The window includes the token being computed. */
    private static int blocksFor(int window, long blockSize) {
        return (int) Math.max(1, (window - 1 + blockSize - 1) / blockSize);
    }
}
