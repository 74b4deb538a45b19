package io.epp.scheduling.plugins.cost;

import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import java.util.HashMap;
import java.util.Map;

/**
 * How much in demand a prefix is: by requests in flight that share it, and by picks in a row that matched it.
 *
 * <p>Requests are counted at every fourth block, which is a quarter of the work and blurs less than one engine step.
 * Any coarser, and a conversation's own turns would pass for part of the system prompt that everyone shares.
 */
final class PrefixDemand {
    private static final int SPACING = Prompt.MIN_USEFUL_TOKENS / Prompt.BLOCK_TOKENS;
    private static final int MAX_COUNTED_TOKENS = 1 << 20;

    private final Map<Long, Integer> inFlightByCheckpoint = new HashMap<>();
    private long lastMatch;
    private int repeats;

    void onStart(Request request) {
        count(request, 1);
    }

    void onEnd(Request request) {
        count(request, -1);
    }

    /** The requests in flight, anywhere, that begin with this one's first {@code tokens}. */
    int sharing(Request request, int tokens) {
        int blocks = blocksOf(request, tokens);
        return blocks < SPACING ? 0 : inFlightByCheckpoint.getOrDefault(key(request, blocks - blocks % SPACING), 0);
    }

    /** Notes a pick's best match, and says how many picks in a row ended theirs there with nobody else sharing it. */
    int noteMatch(Request request, int tokens, int sharing) {
        int blocks = blocksOf(request, tokens);
        long match = blocks == 0 ? 0 : key(request, blocks);
        repeats = match == lastMatch && sharing == 0 ? Math.min(repeats, Integer.MAX_VALUE - 1) + 1 : 1;
        lastMatch = match;
        return repeats;
    }

    private void count(Request request, int change) {
        int blocks = blocksOf(request, MAX_COUNTED_TOKENS);
        long scope = request.cacheScope();
        for (int checkpoint = SPACING; checkpoint <= blocks; checkpoint += SPACING) {
            inFlightByCheckpoint.merge(scope ^ hash(request, checkpoint), change, (a, b) -> a + b == 0 ? null : a + b);
        }
    }

    /** For a batch of prompts, only the first counts. */
    private static int blocksOf(Request request, int tokens) {
        var sequences = request.prompt().sequences();
        return sequences.isEmpty()
                ? 0
                : Math.min(Prompt.blocksOf(tokens), sequences.get(0).blocks());
    }

    private static long key(Request request, int blocks) {
        return request.cacheScope() ^ hash(request, blocks);
    }

    private static long hash(Request request, int blocks) {
        return request.prompt().sequences().get(0).hash(blocks - 1);
    }
}
