package io.epp.server.tokens;

import io.epp.datastore.Clock;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Prompt.Sequence;
import io.epp.scheduling.api.TokenKeys;
import io.epp.server.tokens.Tokens.Fidelity;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Remembers which token keys each text gave, least recently used first out. Any thread may call.
 *
 * <p>A tokenizer does not say where in the text a token lies, so a shared part of a text gets the same share of its
 * keys. That is exact enough for a follow-up turn, which shares all but the last block.
 */
final class TokenMemory {
    /** A text is found by its hash at every so many blocks. Anything shorter is not worth a match. */
    private static final int SPACING = Prompt.MIN_USEFUL_TOKENS / Prompt.BLOCK_TOKENS;

    private static final int BYTES_PER_CHECKPOINT = 64;
    private static final int BYTES_PER_TEXT = 160;

    /** The same text can give other tokens later, as under a chat template that holds today's date. */
    private static final long RECHECK_NANOS = Duration.ofMinutes(1).toNanos();

    /**
     * @param continues whether the prompt begins with the whole of a remembered one, as a follow-up turn does
     * @param grows whether it also is the longer of the two
     * @param isDue whether this caller should tokenize the prompt again
     */
    record Recall(TokenKeys keys, Fidelity fidelity, boolean continues, boolean grows, boolean isDue) {}

    private static final class Text {
        private final Sequence sequence;
        private final long scope;
        private final long[] keys;
        private final Fidelity fidelity;
        private long checkedAt;

        Text(Sequence sequence, long scope, long[] keys, Fidelity fidelity) {
            this.fidelity = fidelity;
            this.sequence = sequence;
            this.scope = scope;
            this.keys = keys;
        }

        int fullBlocks() {
            return sequence.tokens() / Prompt.BLOCK_TOKENS;
        }

        long checkpoint(int blocks) {
            return scope ^ sequence.hash(blocks - 1);
        }

        long bytes() {
            return BYTES_PER_TEXT
                    + (long) Long.BYTES * (sequence.blocks() + keys.length)
                    + (long) BYTES_PER_CHECKPOINT * (fullBlocks() / SPACING);
        }
    }

    private final LongSupplier maxBytes;
    private final Clock clock;
    private final Map<Long, Text> byCheckpoint = new HashMap<>();
    private final Set<Text> oldestFirst = new LinkedHashSet<>();
    private long bytes;

    TokenMemory(LongSupplier maxBytes, Clock clock) {
        this.clock = clock;
        this.maxBytes = maxBytes;
    }

    /** The keys of the longest remembered start of the prompt; null if there is none. */
    synchronized @Nullable Recall recall(Sequence prompt, long scope) {
        Text text = nearest(prompt, scope);
        if (text == null) {
            return null;
        }
        oldestFirst.remove(text);
        oldestFirst.add(text);
        int blocks = prompt.sharedBlocks(text.sequence);
        int covered = Math.min(blocks * Prompt.BLOCK_TOKENS, text.sequence.tokens());
        int count = (int) ((long) text.keys.length * covered / text.sequence.tokens());
        boolean isDue = clock.nanos() - text.checkedAt >= RECHECK_NANOS;
        text.checkedAt = isDue ? clock.nanos() : text.checkedAt;
        boolean continues = blocks >= text.fullBlocks();
        return new Recall(
                new TokenKeys(Arrays.copyOf(text.keys, count), covered),
                text.fidelity,
                continues,
                continues && prompt.tokens() > text.sequence.tokens(),
                isDue);
    }

    synchronized void learn(Sequence prompt, long scope, long[] keys, Fidelity fidelity) {
        var text = new Text(prompt, scope, keys, fidelity);
        text.checkedAt = clock.nanos();
        Text earlier = nearest(prompt, scope);
        if (earlier != null && prompt.sharedBlocks(earlier.sequence) >= earlier.fullBlocks()) {
            drop(earlier);
        }
        for (int blocks = SPACING; blocks <= text.fullBlocks(); blocks += SPACING) {
            byCheckpoint.put(text.checkpoint(blocks), text);
        }
        oldestFirst.add(text);
        bytes += text.bytes();
        trim();
    }

    synchronized void trim() {
        while (bytes > maxBytes.getAsLong()) {
            drop(oldestFirst.iterator().next());
        }
    }

    synchronized long bytes() {
        return bytes;
    }

    /** From the end, one by one: a shared start belongs to the newest text, and goes with it. */
    private @Nullable Text nearest(Sequence prompt, long scope) {
        for (int blocks = prompt.blocks() - prompt.blocks() % SPACING; blocks > 0; blocks -= SPACING) {
            Text text = byCheckpoint.get(scope ^ prompt.hash(blocks - 1));
            if (text != null) {
                return text;
            }
        }
        return null;
    }

    private void drop(Text text) {
        for (int blocks = SPACING; blocks <= text.fullBlocks(); blocks += SPACING) {
            byCheckpoint.remove(text.checkpoint(blocks), text);
        }
        oldestFirst.remove(text);
        bytes -= text.bytes();
    }
}
