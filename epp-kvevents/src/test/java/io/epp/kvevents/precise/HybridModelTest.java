package io.epp.kvevents.precise;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.kvevents.KvEvent;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class HybridModelTest extends IndexFixture {
    private static Store attention() {
        return prompt().group(3, "full_attention");
    }

    private static Store mamba(int group) {
        return prompt().group(group, "mamba");
    }

    @Test
    void runFallsBackToTheLastBoundaryWhoseStateIsHeld() {
        publish(mamba(0).keeping(2, 7), attention().stored());
        assertThat(run()).isEqualTo(8);
        assertThat(index.size()).isEqualTo(8);

        publish(mamba(0).blocks(7, 8).removed());
        assertThat(run()).isEqualTo(3);
        assertThat(lookup(PROMPT).lacksState(rank)).isTrue();

        publish(mamba(0).blocks(2, 3).removed());
        assertThat(run()).isZero();
    }

    @Test
    void statePastTheAttentionBlocksIsOfNoUse() {
        publish(
                attention().stored(),
                mamba(0).keeping(2, 7),
                attention().blocks(6, 8).removed());

        assertThat(run()).isEqualTo(3);
    }

    @Test
    void stateInASlowerTierCountsAtThatTiersWeight() {
        publish(attention().stored(), mamba(0).keeping(3, 7));

        publish(
                mamba(0).blocks(7, 8).in("CPU").offloaded(),
                mamba(0).blocks(7, 8).removed());

        assertThat(weighted()).isEqualTo(4 + 4 * 0.5);
    }

    @Test
    void reannouncementProvesOnlyTheStateAtItsEnd() {
        publish(
                mamba(0).blocks(0, 6).stored(),
                attention().blocks(0, 6).stored(),
                mamba(0).blocks(6, 8).keeping(),
                attention().blocks(6, 8).stored());
        assertThat(run()).isEqualTo(6);

        publish(mamba(0).blocks(5, 6).removed());

        assertThat(run()).isZero();
    }

    @Test
    void removedStateRefutesTheGuessOnARankWithUnseenBlocks() {
        publish(attention().stored(), mamba(0).keeping(2), mamba(1).keeping(2, 7));
        index.joinedLate(rank);
        assertThat(lookup(PROMPT).mayGoOn(rank)).isTrue();

        publish(mamba(1).blocks(7, 8).removed());

        assertThat(lookup(PROMPT).mayGoOn(rank)).isFalse();
    }

    /** Two Mamba groups and a window, whose blocks come and go one at a time in any order. */
    @ParameterizedTest
    @CsvSource({"16,16,33", "16,16,34", "32,16,40", "16,32,64", "48,48,1", "16,16,4096"})
    void agreesWithTheRuleAtEveryBoundary(int attentionSize, int windowSize, int window) {
        var random = new Random(window);
        int[] tokens = Store.prompt(2, 384);
        int[] sizes = {attentionSize, attentionSize, windowSize, attentionSize};
        List<Store> groups = List.of(
                Store.of(tokens).blockSize(sizes[0]).group(0, "mamba"),
                Store.of(tokens).blockSize(sizes[1]).group(1, "mamba"),
                Store.of(tokens).blockSize(sizes[2]).window(2, window));
        List<KvEvent> first = new ArrayList<>(groups.stream().map(Store::stored).toList());
        first.add(Store.of(tokens)
                .blockSize(attentionSize)
                .group(3, "full_attention")
                .stored());
        Collections.shuffle(first, random);
        first.forEach(this::publish);
        // The state of each group is followed at the boundaries that all groups share.
        int unit = Math.max(attentionSize, windowSize);
        boolean[][] isGone = new boolean[3][384 / unit + 1];

        for (int step = 0; step < 500; step++) {
            int group = random.nextInt(3);
            int boundary = 1 + random.nextInt(384 / unit);
            int block = boundary * unit / sizes[group] - 1;
            Store store = groups.get(group).blocks(block, block + 1);
            if (isGone[group][boundary] || random.nextInt(3) == 0) {
                publish(isGone[group][boundary] ? store.stored() : store.removed());
                isGone[group][boundary] = !isGone[group][boundary];
            }

            int expected = IntStream.rangeClosed(1, 384 / unit)
                    .filter(end -> !isGone[0][end] && !isGone[1][end] && !isGone[2][end])
                    .filter(end -> IntStream.range(1, end)
                            .noneMatch(earlier -> isGone[2][earlier] && (end - earlier) * unit < window - 1))
                    .max()
                    .orElse(0);
            assertThat(lookup(tokens).run(rank)).isEqualTo(expected * unit / 16);
        }
        index.forget(rank);
        assertThat(index.bytes()).isZero();
    }
}
