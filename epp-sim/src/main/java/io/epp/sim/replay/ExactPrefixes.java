package io.epp.sim.replay;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Prompt;
import io.epp.sim.engine.Engine;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;

/**
 * The best index that a baseline could have: the engines' caches as they are, as if from KV events with no delay, plus
 * the prompts of requests in flight, which are about to be cached.
 */
final class ExactPrefixes implements PrefixProducer, LeaseObserver {
    private record Match(int promptTokens, int totalBlocks, Map<Endpoint, Integer> blocks) implements PrefixMatch {
        @Override
        public int matchedBlocks(Endpoint endpoint) {
            return blocks.getOrDefault(endpoint, 0);
        }

        /** An engine always computes a prompt's last token. */
        @Override
        public int matchedTokens(Endpoint endpoint) {
            return Math.min(promptTokens - 1, matchedBlocks(endpoint) * Prompt.BLOCK_TOKENS);
        }
    }

    private final Map<Endpoint, Map<Long, Integer>> activeBlocks = new HashMap<>();
    private final Cycle.Key<PrefixMatch> lookup;

    ExactPrefixes(Function<Endpoint, Engine> engines) {
        lookup = new Cycle.Key<>(cycle -> {
            Prompt.Sequence prompt = promptOf(cycle);
            Map<Endpoint, Integer> blocks = new HashMap<>();
            for (Endpoint endpoint : cycle.pool().endpoints()) {
                int active = Math.min(activeRun(prompt, endpoint), prompt.tokens() / Prompt.BLOCK_TOKENS);
                blocks.put(endpoint, Math.max(active, engines.apply(endpoint).cachedBlocks(prompt)));
            }
            return new Match(prompt.tokens(), prompt.blocks(), blocks);
        });
    }

    @Override
    public PrefixMatch match(Cycle cycle) {
        return cycle.get(lookup);
    }

    @Override
    public long indexedBlocks() {
        return 0;
    }

    /** The distinct prompt blocks that the endpoint's requests would hold if it got this one too. */
    int activeBlocksWith(Cycle cycle, Endpoint endpoint) {
        return activeOn(endpoint).size() + promptOf(cycle).blocks() - activeRun(promptOf(cycle), endpoint);
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        count(promptOf(cycle), endpoint, 1);
    }

    @Override
    public void onEnd(Cycle cycle, Endpoint endpoint) {
        count(promptOf(cycle), endpoint, -1);
    }

    private int activeRun(Prompt.Sequence prompt, Endpoint endpoint) {
        Map<Long, Integer> active = activeOn(endpoint);
        int blocks = 0;
        while (blocks < prompt.blocks() && active.containsKey(prompt.hash(blocks))) {
            blocks++;
        }
        return blocks;
    }

    private void count(Prompt.Sequence prompt, Endpoint endpoint, int change) {
        Map<Long, Integer> active = activeOn(endpoint);
        for (int block = 0; block < prompt.blocks(); block++) {
            active.merge(prompt.hash(block), change, (a, b) -> a + b == 0 ? null : a + b);
        }
    }

    private Map<Long, Integer> activeOn(Endpoint endpoint) {
        return activeBlocks.computeIfAbsent(endpoint, first -> new HashMap<>());
    }

    private static Prompt.Sequence promptOf(Cycle cycle) {
        return cycle.request().prompt().sequences().get(0);
    }
}
