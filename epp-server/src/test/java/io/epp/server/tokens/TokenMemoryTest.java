package io.epp.server.tokens;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.kvevents.TokenChain;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Prompt.Sequence;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class TokenMemoryTest {
    private final TokenMemory memory = new TokenMemory(() -> 20_000, () -> 0);

    private static Sequence text(List<Integer> blocks, int tail) {
        var prompt = new Prompt.Builder();
        blocks.forEach(block -> IntStream.range(0, 64).forEach(i -> prompt.token(block)));
        IntStream.range(0, tail).forEach(prompt::token);
        return prompt.build().sequences().get(0);
    }

    /** Four keys to a block, each of which depends on all before it. */
    private static long[] keys(List<Integer> blocks) {
        return TokenChain.keysOf(IntStream.range(0, blocks.size() * 64)
                .map(at -> blocks.get(at / 64))
                .toArray());
    }

    @Test
    void followUpGetsTheKeysOfAllButTheLastBlock() {
        List<Integer> first = List.of(1, 2, 3, 4, 5);
        memory.learn(text(first, 10), 0, keys(first), Tokens.Fidelity.RENDERED);

        var recall = memory.recall(text(List.of(1, 2, 3, 4, 5, 6), 0), 0);

        assertThat(recall.continues()).isTrue();
        assertThat(recall.keys().covered()).isEqualTo(320);
        assertThat(recall.keys().keys()).containsExactly(Arrays.copyOf(keys(first), 19));
        assertThat(memory.recall(text(List.of(1, 2, 3, 4, 9), 0), 0).continues())
                .isFalse();
        assertThat(memory.recall(text(first, 10), 1)).isNull();
    }

    @Test
    void conversationTakesTheRoomOfItsLastTurnOnly() {
        List<Integer> turns = new ArrayList<>(List.of(1, 2, 3));
        while (turns.size() < 40) {
            turns.add(turns.size());
            memory.learn(text(turns, 5), 0, keys(turns), Tokens.Fidelity.RENDERED);
        }
        var lastOnly = new TokenMemory(() -> 20_000, () -> 0);
        lastOnly.learn(text(turns, 5), 0, keys(turns), Tokens.Fidelity.RENDERED);

        assertThat(memory.bytes()).isEqualTo(lastOnly.bytes());
    }

    @Property(tries = 50, seed = "1")
    void recallsOnlyTrueKeysAndStaysWithinItsLimit(@ForAll long seed) {
        var bounded = new TokenMemory(() -> 5000, () -> 0);
        var random = new Random(seed);
        for (int step = 0; step < 200; step++) {
            List<Integer> blocks = IntStream.range(0, 4 + random.nextInt(16))
                    .mapToObj(block -> random.nextInt(8) / 7)
                    .toList();
            var recall = bounded.recall(text(blocks, 0), 0);
            if (recall != null) {
                assertThat(keys(blocks)).startsWith(recall.keys().keys());
                assertThat(recall.keys().keys()).hasSize(recall.keys().covered() / 16);
            }
            bounded.learn(text(blocks, 0), 0, keys(blocks), Tokens.Fidelity.RENDERED);
            assertThat(bounded.recall(text(blocks, 0), 0).keys().covered()).isGreaterThan(blocks.size() * 64 - 256);
            assertThat(bounded.bytes()).isLessThanOrEqualTo(5000);
        }
    }
}
