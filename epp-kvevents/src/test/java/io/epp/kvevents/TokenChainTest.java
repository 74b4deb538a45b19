package io.epp.kvevents;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.kvevents.table.LongTable;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class TokenChainTest {
    private static long hash(int... tokens) {
        return TokenChain.extend(0, tokens, 0, tokens.length);
    }

    private static void assertDistinct(LongStream keys) {
        long[] sorted = keys.sorted().toArray();
        assertThat(IntStream.range(1, sorted.length).filter(i -> sorted[i] == sorted[i - 1]))
                .isEmpty();
    }

    @Property(seed = "7", tries = 100)
    void everyWayOfHashingARunAgrees(@ForAll long seed) {
        var random = new Random(seed);
        int[] tokens = random.ints(16 + random.nextInt(600)).toArray();
        var chain = new TokenChain();
        IntStream.of(tokens).forEach(chain::add);
        long root = TokenChain.root("adapter", "salt" + seed);
        int keys = 1 + random.nextInt(tokens.length / 16);
        int split = random.nextInt(keys * 16);

        long resumed = TokenChain.extend(TokenChain.extend(root, tokens, 0, split), tokens, split, keys * 16);

        assertThat(chain.keys()).hasSize(tokens.length / 16).isEqualTo(TokenChain.keysOf(tokens));
        assertThat(TokenChain.rooted(chain.keys(), root)[keys - 1]).isEqualTo(resumed);
    }

    @Test
    void adapterAndSaltCannotStandInForEachOther() {
        assertDistinct(LongStream.of(
                TokenChain.root("", ""),
                TokenChain.root("a", ""),
                TokenChain.root("", "a"),
                TokenChain.root("a", "b"),
                TokenChain.root("b", "a"),
                TokenChain.root("ab", "")));
    }

    @Test
    void paddingAndRepeatedPhrasesDifferAtEveryLength() {
        assertDistinct(IntStream.of(1, 2, 3, 16, 256, 4096).boxed().flatMapToLong(period -> {
            int[] tokens = IntStream.range(0, 1 << 20)
                    .map(i -> period - 1 + i % period)
                    .toArray();
            return LongStream.of(TokenChain.keysOf(tokens));
        }));
    }

    @Test
    void everyArrangementOfTwoTokensDiffers() {
        // A difference that is a power of two loses the most bits.
        assertDistinct(IntStream.range(0, 1 << 18)
                .mapToLong(bits -> hash(
                        IntStream.range(0, 18).map(i -> (bits >> i & 1) << 17).toArray())));
    }

    @Test
    void neighbouringTokenIdsDiffer() {
        assertDistinct(IntStream.range(0, 1 << 20).mapToLong(i -> hash(i & 31, i >> 5 & 31, i >> 10 & 31, i >> 15)));
    }

    @Test
    void oneTokenMovedThroughPaddingDiffersAtEveryPlace() {
        int[] padding = new int[4096];
        assertDistinct(IntStream.range(0, padding.length).mapToLong(place -> {
            int[] tokens = padding.clone();
            tokens[place] = 1 << 17;
            return hash(tokens);
        }));
    }

    @Test
    void keysOfPaddingSpreadEvenlyOnceMixed() {
        int[] buckets = new int[64];
        for (long key : TokenChain.keysOf(new int[16 * 64_000])) {
            buckets[(int) LongTable.mix(key) & 63]++;
        }

        assertThat(Arrays.stream(buckets)).allSatisfy(count -> assertThat(count).isBetween(850, 1150));
    }
}
