package io.epp.kvevents.precise;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Endpoint;
import io.epp.kvevents.KvEvent;
import io.epp.kvevents.Tier;
import io.epp.kvevents.precise.PreciseIndex.Coverage;
import io.epp.kvevents.precise.PreciseIndex.Skip;
import io.epp.testing.CapturedLog;
import io.epp.testing.Pools;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class EvictionTest extends IndexFixture {
    /** Room for about 1,400 blocks. */
    private static final long LIMIT = 100_000;

    @BeforeEach
    void limit() {
        maxBytes.set(LIMIT);
    }

    private static int[] unique(int number) {
        return Store.prompt(100 + number, 160);
    }

    private static int[] continued(int[] prefix, int[] rest) {
        return IntStream.concat(Arrays.stream(prefix), Arrays.stream(rest)).toArray();
    }

    private void flood(Endpoint publisher, int from, int to) {
        IntStream.range(from, to)
                .forEach(i -> publish(publisher, Store.of(unique(i)).stored()));
    }

    @Test
    void newPromptsReplaceTheOldestAndThatIsCountedAndLogged() {
        try (var log = new CapturedLog()) {
            flood(rank, 0, 5000);

            assertThat(log.warnings()).singleElement().asString().contains("--max-index-size");
        }
        assertThat(IntStream.range(4900, 5000).map(i -> lookup(unique(i)).run(rank)))
                .containsOnly(10);
        assertThat(IntStream.range(0, 4800).map(i -> lookup(unique(i)).run(rank)))
                .containsOnly(0);
        assertThat(index.bytes()).isBetween(LIMIT * 4 / 5, LIMIT);
        assertThat(index.skipped(Skip.MEMORY)).isEqualTo(50_000 - index.size());
    }

    @Test
    void promptLargerThanTheIndexKeepsItsHead() {
        int[] tokens = Store.prompt(2, 160_000);

        publish(Store.of(tokens).stored());

        assertThat((long) lookup(tokens).run(rank)).isEqualTo(index.size()).isGreaterThan(1000);
        assertThat(index.skipped(Skip.MEMORY)).isEqualTo(10_000 - index.size());
    }

    @Test
    void prefixThatIsContinuedOutlivesPromptsStoredLater() {
        publish(prompt().stored());

        for (int i = 0; i < 2000; i++) {
            publish(Store.of(continued(PROMPT, unique(i))).blocks(8, 18).stored());
        }

        assertThat(lookup(continued(PROMPT, unique(1999))).run(rank)).isEqualTo(18);
        assertThat(lookup(continued(PROMPT, unique(0))).run(rank)).isEqualTo(8);
    }

    @Test
    void promptThatIsOnlyHitStaysToo() {
        publish(prompt().stored());

        for (int round = 0; round < 40; round++) {
            lookup(PROMPT).touch(rank);
            flood(rank, 50 * round, 50 * round + 50);
        }

        assertThat(run()).isEqualTo(8);
    }

    @Test
    void busyRankTakesNothingFromASmallerOneAndYieldsToALateOne() {
        publish(other, prompt().stored());
        flood(rank, 0, 1000);
        flood(pool.get(2), 1000, 2000);

        assertThat(lookup(PROMPT).run(other)).isEqualTo(8);
        assertThat(List.of(rank, pool.get(2)))
                .allSatisfy(each -> assertThat(index.blocks(each, Tier.GPU)).isBetween(550L, 800L));
    }

    @Test
    void evictedPromptIsLeftToTheGuessAndItsFollowUpMakesNoRankPartial() {
        flood(rank, 0, 500);

        publish(Store.of(continued(unique(0), Store.prompt(2, 160_000)))
                .blocks(10, 10_010)
                .stored());

        assertThat(lookup(unique(0)).coverage(rank)).isEqualTo(Coverage.COMPLETE);
        assertThat(lookup(unique(0)).mayGoOn(rank)).isTrue();
        assertThat(index.skipped(Skip.UNKNOWN_PARENT)).isZero();
    }

    @Test
    void engineRemovalStillEndsARunInAFullIndex() {
        flood(rank, 0, 500);

        IntStream.of(9, 8, 7)
                .forEach(i -> publish(Store.of(unique(499)).blocks(i, i + 1).removed()));

        assertThat(lookup(unique(499)).run(rank)).isEqualTo(7);
        assertThat(lookup(unique(499)).mayGoOn(rank)).isFalse();
    }

    @Test
    void hybridModelsStatesLeaveWithTheirBlocks() {
        for (int i = 0; i < 2000; i++) {
            publish(
                    Store.of(unique(i)).group(0, "mamba").keeping(9),
                    Store.of(unique(i)).group(1, "full_attention").stored());
        }

        assertThat(lookup(unique(1999)).run(rank)).isEqualTo(10);
        assertThat(index.size()).isGreaterThan(1000);
    }

    @Test
    void blocksThatAreEachOthersParentsCanBeEvicted() {
        Store first = prompt().blocks(0, 1);
        KvEvent.Stored second = prompt().blocks(1, 2).stored();
        var firstAfterSecond = new KvEvent.Stored(
                first.stored().hashes(),
                second.hashes()[0],
                second.tokens(),
                16,
                null,
                null,
                null,
                List.of(),
                second.place(),
                null,
                null);
        publish(first.stored(), second, first.removed(), firstAfterSecond);

        maxBytes.set(0);
        publish();

        assertThat(index.bytes()).isZero();
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3, 4})
    void everyBlockKeptCanBeReachedFromItsPromptsStart(long seed) {
        var random = new Random(seed);
        List<int[]> prompts = new ArrayList<>(List.of(new int[0]));
        int[] shared = new int[600];
        for (int i = 1; i < shared.length; i++) {
            int[] base = prompts.get(random.nextInt(4) == 0 ? 0 : Math.max(0, i - 1 - random.nextInt(150)));
            shared[i] = random.nextInt(base.length / 16 + 1);
            int[] tokens = continued(
                    Arrays.copyOf(base, 16 * shared[i]), Store.prompt(random.nextLong(), 16 + 16 * random.nextInt(30)));
            prompts.add(tokens);
            lookup(tokens).touch(rank);
            publish(Store.of(tokens).blocks(shared[i], tokens.length / 16).stored());
            assertThat(index.bytes()).isLessThan(LIMIT);
        }

        assertThat(index.skipped(Skip.MEMORY)).isPositive();
        assertThat(IntStream.range(1, shared.length)
                        .mapToLong(i -> Math.max(0, lookup(prompts.get(i)).run(rank) - shared[i]))
                        .sum())
                .isEqualTo(index.size());
    }

    @Test
    void tablesOfALargePoolCountAndRanksPastHalfTheLimitStaySilent() {
        List<Endpoint> ranks = Pools.of(70).snapshot().endpoints();

        ranks.forEach(each -> publish(each, prompt().stored()));

        // 64 ranks are not counted, and four more fit in half of the limit.
        assertThat(lookup(PROMPT).run(ranks.get(67))).isEqualTo(8);
        assertThat(lookup(PROMPT).coverage(ranks.get(68))).isEqualTo(PreciseIndex.Coverage.SILENT);
        assertThat(index.skipped(Skip.MEMORY)).isEqualTo(16);
        assertThat(index.bytes()).isBetween(40_960L, LIMIT);
        ranks.forEach(index::forget);
        assertThat(index.bytes()).isZero();
    }
}
