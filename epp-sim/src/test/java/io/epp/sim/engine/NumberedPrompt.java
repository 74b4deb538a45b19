package io.epp.sim.engine;

import io.epp.scheduling.api.Prompt;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Prompts with the same text begin alike. A block's hash, and a token's id, is its position after the text's million. */
record NumberedPrompt(int text, int tokens) implements EnginePrompt {
    @Override
    public Prompt.Sequence blocks() {
        long[] hashes = LongStream.range(0, Prompt.blocksOf(tokens))
                .map(block -> text * 1_000_000L + block)
                .toArray();
        return Prompt.ofHashes(hashes, tokens).sequences().get(0);
    }

    @Override
    public int[] tokenIds(int from, int to) {
        return IntStream.range(from, to).map(at -> text * 1_000_000 + at).toArray();
    }
}
