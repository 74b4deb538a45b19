package io.epp.scheduling.plugins.cost;

import static java.util.Objects.requireNonNull;

import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How much in demand a prefix is: by requests in flight that share it, and by picks in a row that matched it.
 *
 * <p>The requests in flight are kept in order of their hashes, so those that share a prefix are neighbours, and two binary
 * searches count them. A request costs no memory here beyond the head of its prompt, which it keeps anyway.
 */
final class PrefixDemand {
    /** Matches are rounded down to one engine step. Any coarser, and a conversation's own turns would pass for part of a shared prompt. */
    private static final int SPACING = Prompt.MIN_USEFUL_TOKENS / Prompt.BLOCK_TOKENS;

    /** One request in flight. For a batch of prompts, only the first counts. */
    static final class Entry {
        private final long scope;
        private final Prompt.@Nullable Sequence head;

        Entry(Request request) {
            scope = request.cacheScope();
            head = blocksOf(request, Integer.MAX_VALUE) < SPACING
                    ? null
                    : request.prompt().sequences().get(0).head();
        }
    }

    private final List<Entry> inFlight = new ArrayList<>();
    private long lastMatch;
    private int repeats;

    void onStart(Entry request) {
        if (request.head != null) {
            inFlight.add(countBefore(request.scope, request.head, request.head.blocks(), false), request);
        }
    }

    void onEnd(Entry request) {
        if (request.head != null) {
            inFlight.remove(request);
        }
    }

    /** The requests in flight, anywhere, that begin with this one's first {@code tokens}. */
    int sharing(Request request, int tokens) {
        int blocks = Math.min(blocksOf(request, tokens), Prompt.HEAD_BLOCKS) / SPACING * SPACING;
        if (blocks == 0) {
            return 0;
        }
        long scope = request.cacheScope();
        Prompt.Sequence prompt = request.prompt().sequences().get(0);
        return countBefore(scope, prompt, blocks, true) - countBefore(scope, prompt, blocks, false);
    }

    /** Notes a pick's best match, and says how many picks in a row ended theirs there with nobody else sharing it. */
    int noteMatch(Request request, int tokens, int sharing) {
        int blocks = blocksOf(request, tokens);
        long match = blocks == 0
                ? 0
                : request.cacheScope() ^ request.prompt().sequences().get(0).hash(blocks - 1);
        repeats = match == lastMatch && sharing == 0 ? Math.min(repeats, Integer.MAX_VALUE - 1) + 1 : 1;
        lastMatch = match;
        return repeats;
    }

    /** How many entries sort before the prompt's first blocks, with or without those that begin with them. */
    private int countBefore(long scope, Prompt.Sequence prompt, int blocks, boolean withSharers) {
        int low = 0;
        for (int high = inFlight.size(); low < high; ) {
            int middle = (low + high) >>> 1;
            int order = compare(inFlight.get(middle), scope, prompt, blocks);
            if (order < 0 || (order == 0 && withSharers)) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low;
    }

    private static int compare(Entry entry, long scope, Prompt.Sequence prompt, int blocks) {
        if (entry.scope != scope) {
            return Long.compare(entry.scope, scope);
        }
        Prompt.Sequence other = requireNonNull(entry.head);
        int shared = other.sharedBlocks(prompt);
        if (shared >= blocks) {
            return 0;
        }
        return shared == other.blocks() ? -1 : Long.compare(other.hash(shared), prompt.hash(shared));
    }

    private static int blocksOf(Request request, int tokens) {
        var sequences = request.prompt().sequences();
        return sequences.isEmpty()
                ? 0
                : Math.min(Prompt.blocksOf(tokens), sequences.get(0).blocks());
    }
}
