package io.epp.sim.workload;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Rebuilds the prompts of a recorded trace, whose blocks were cut by estimated tokens while its lengths are the engine's.
 * Stretching each prompt by its own ratio would give a shared block different lengths, and so end the sharing. A block
 * therefore keeps the length that it got when it was first seen, and a prompt's new blocks share the rest of its tokens.
 */
final class RecordedPrompts {
    private final Map<Long, Text.Passage> seen = new HashMap<>();

    /** Call it for each line in order of arrival. The text has exactly the line's input tokens. */
    Text next(TraceLine line) {
        long[] ids = line.ids();
        List<Text.Passage> passages = new ArrayList<>(ids.length);
        int left = line.inputTokens();
        int estimatedLeft = line.estimatedTokens();
        for (int block = 0; block < ids.length && left > 0; block++) {
            int estimated = line.estimatedTokensOf(block);
            int share = (int) Math.max(1, (long) left * estimated / estimatedLeft);
            Text.Passage whole = seen.computeIfAbsent(ids[block], id -> new Text.Passage(id, share));
            Text.Passage passage = whole.tokens() <= left ? whole : new Text.Passage(whole.id(), left);
            passages.add(passage);
            left -= passage.tokens();
            estimatedLeft -= estimated;
        }
        if (left > 0) {
            // Every block is known, but they came to fewer tokens in the prompt that brought them.
            passages.add(new Text.Passage(~ids[ids.length - 1], left));
        }
        return new Text(passages);
    }
}
