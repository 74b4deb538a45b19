package io.epp.sim.pod;

import io.epp.datastore.Address;
import io.epp.scheduling.api.Prompt;
import java.util.LinkedHashSet;
import java.util.Set;
import tools.jackson.databind.JsonNode;

/** As with LMCache, the legs look alike: every request loads the full blocks that the store has, and saves its own. */
final class SharedStorage extends KvConnector implements Leg {
    private final int capacity;
    private final Set<Long> oldestFirst = new LinkedHashSet<>();

    SharedStorage(int tokens) {
        capacity = tokens / Prompt.BLOCK_TOKENS;
        PodSettings.require(capacity > 0, "a store needs at least " + Prompt.BLOCK_TOKENS + " tokens, got " + tokens);
    }

    @Override
    Leg legOf(GenerationRequest request, JsonNode body, Address endpoint) {
        return this;
    }

    @Override
    public synchronized int receivedTokens(Prompt.Sequence prompt) {
        int blocks = 0;
        while (blocks < prompt.blocks() && oldestFirst.contains(prompt.hash(blocks))) {
            blocks++;
        }
        return blocks * Prompt.BLOCK_TOKENS;
    }

    /** Saves the tail first, so that eviction shortens a prefix instead of breaking it. */
    @Override
    public synchronized void onPrefilled(Prompt.Sequence prompt) {
        for (int block = prompt.tokens() / Prompt.BLOCK_TOKENS - 1; block >= 0; block--) {
            oldestFirst.remove(prompt.hash(block));
            oldestFirst.add(prompt.hash(block));
            if (oldestFirst.size() > capacity) {
                oldestFirst.remove(oldestFirst.iterator().next());
            }
        }
    }
}
