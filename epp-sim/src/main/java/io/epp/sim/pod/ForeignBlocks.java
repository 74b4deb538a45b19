package io.epp.sim.pod;

import io.epp.scheduling.api.Prompt;
import java.util.LinkedHashSet;
import java.util.Set;

/**
 * The blocks of one rank's cache that hold another prompt's KV. They spoil every answer that reads them, until they
 * are computed again.
 */
final class ForeignBlocks {
    private final int capacity;
    private final Set<Long> oldestFirst = new LinkedHashSet<>();

    ForeignBlocks(int capacity) {
        this.capacity = capacity;
    }

    /**
     * Notes that a prompt reads its first blocks from the cache and fills the others anew.
     *
     * @return whether any of its KV is foreign
     */
    boolean onAdmitted(Prompt.Sequence prompt, int cachedBlocks, boolean filledWithForeignKv) {
        if (oldestFirst.isEmpty() && !filledWithForeignKv) {
            return false;
        }
        boolean spoiled = filledWithForeignKv;
        for (int block = 0; block < prompt.blocks(); block++) {
            if (block < cachedBlocks) {
                spoiled |= oldestFirst.contains(prompt.hash(block));
            } else if (spoiled) {
                oldestFirst.add(prompt.hash(block));
            } else {
                oldestFirst.remove(prompt.hash(block));
            }
        }
        while (oldestFirst.size() > capacity) {
            oldestFirst.remove(oldestFirst.iterator().next());
        }
        return spoiled;
    }
}
