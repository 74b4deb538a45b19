package io.epp.scheduling.api;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;

class PromptTest {
    private static List<Long> hashes(Prompt prompt) {
        Prompt.Sequence sequence = prompt.sequences().get(0);
        return IntStream.range(0, sequence.blocks()).mapToObj(sequence::hash).toList();
    }

    private static byte[] text(long seed, int length) {
        byte[] text = new byte[length];
        new Random(seed).nextBytes(text);
        return text;
    }

    @Property(seed = "5", tries = 200)
    void howTheTextIsSplitChangesNothing(@ForAll long seed, @ForAll @IntRange(max = 1001) int split) {
        byte[] text = text(seed, 1001);

        Prompt whole = new Prompt.Builder().text(text, 0, 1001).build();
        Prompt parts = new Prompt.Builder()
                .text(text, 0, split)
                .text(text, split, 1001 - split)
                .build();

        assertThat(hashes(parts)).hasSize(4).isEqualTo(hashes(whole));
        assertThat(parts.tokens()).isEqualTo(251);
    }

    @Property(seed = "6", tries = 200)
    void aChangedByteChangesItsBlockAndAllLaterOnes(@ForAll long seed, @ForAll @IntRange(max = 1999) int position) {
        byte[] text = text(seed, 2000);
        List<Long> before = hashes(new Prompt.Builder().text(text, 0, 2000).build());

        text[position]++;
        List<Long> after = hashes(new Prompt.Builder().text(text, 0, 2000).build());

        int block = position / 256;
        assertThat(after.subList(0, block)).isEqualTo(before.subList(0, block));
        assertThat(after.subList(block, 8)).doesNotContainAnyElementsOf(before);
    }
}
