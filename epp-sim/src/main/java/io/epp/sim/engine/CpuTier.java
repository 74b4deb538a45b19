package io.epp.sim.engine;

import io.epp.scheduling.api.Prompt;

/** Host memory for the blocks that the GPU evicts. A block that is loaded back keeps its copy here. */
final class CpuTier {
    private final int capacity;
    private final KvCache blocks;
    private final EventLog events;

    /** With no capacity it keeps nothing. */
    CpuTier(int capacity, EventLog events) {
        this.capacity = capacity;
        this.events = events;
        blocks = new KvCache(Math.max(1, capacity), hash -> events.removed(hash, EventLog.CPU));
    }

    void offload(long hash) {
        if (capacity == 0) {
            return;
        }
        int slot = blocks.find(hash);
        if (slot == KvCache.ABSENT) {
            blocks.reserve(1);
            slot = blocks.publish(hash);
            events.offloaded(hash);
        } else {
            blocks.pin(slot);
        }
        blocks.unpin(slot);
    }

    /** Where the run of the prompt's blocks that are held here, beginning at {@code from}, ends. */
    int endOfRun(Prompt.Sequence prompt, int from, int limit) {
        int end = from;
        while (end < limit && blocks.find(prompt.hash(end)) != KvCache.ABSENT) {
            end++;
        }
        return end;
    }

    void clear() {
        blocks.clear();
    }
}
