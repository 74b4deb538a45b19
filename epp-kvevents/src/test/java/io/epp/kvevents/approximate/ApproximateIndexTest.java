package io.epp.kvevents.approximate;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.testing.Pools;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ApproximateIndexTest {
    private final Datastore datastore = Pools.of(2);
    private final Endpoint first = datastore.snapshot().endpoints().get(0);
    private final Endpoint second = datastore.snapshot().endpoints().get(1);

    private ApproximateIndex indexOf(long bytes) {
        var index = new ApproximateIndex(() -> bytes);
        index.follow(datastore.snapshot());
        return index;
    }

    private static int matched(ApproximateIndex index, Endpoint endpoint, long[] chain) {
        return index.matchedBlocks(chain)[endpoint.slot()];
    }

    private static long[] branchingChain(Random random) {
        long[] chain = new long[random.nextInt(30)];
        long parent = 0;
        for (int i = 0; i < chain.length; i++) {
            parent = new Random(parent + random.nextInt(i % 5 == 0 ? 3 : 1)).nextLong();
            chain[i] = parent;
        }
        return chain;
    }

    @Property(seed = "5", tries = 40)
    void withdrawnBlocksStopMatchingUntilTheyAreRecordedAgain(@ForAll long seed) {
        var random = new Random(seed);
        var index = indexOf(1 << 20);
        for (int step = 0; step < 300; step++) {
            long[] chain = branchingChain(random);
            int before = matched(index, first, chain);
            index.record(first, chain, 200);
            assertThat(matched(index, first, chain)).isEqualTo(chain.length);
            if (random.nextBoolean()) {
                int kept = random.nextInt(before + 1);
                index.withdraw(first, chain, kept);
                assertThat(matched(index, first, chain)).isEqualTo(kept);
            }
            assertThat(index.size()).isBetween(0L, 200L);
            assertThat(index.bytes()).isGreaterThanOrEqualTo(Long.BYTES * index.size());
        }
    }

    @Test
    void poolThatGrowsAtOnceIsFittedToTheMemoryInBoundedSteps() {
        int prompts = 10 * ApproximateIndex.STEPS;
        long limit = 2 * prompts * bytesOfOnePrompt(1);
        var index = indexOf(limit);
        LongStream.range(0, prompts).forEach(prompt -> index.record(first, chain(prompt, 1), Long.MAX_VALUE));
        datastore.replace(Pools.specs(1024), "test");

        for (int step = 1; step < 10; step++) {
            index.follow(datastore.snapshot());
            assertThat(index.size()).isEqualTo(prompts - (long) step * ApproximateIndex.STEPS);
        }
        index.follow(datastore.snapshot());

        assertThat(index.bytes()).isEqualTo(limit / 1024);
        assertThat(matched(index, first, chain(prompts - 1, 1))).isOne();
    }

    private static long bytesOfOnePrompt(int blocks) {
        return RunLru.BYTES_PER_RUN + (long) Long.BYTES * blocks;
    }

    private static long[] chain(long from, int blocks) {
        return LongStream.range(from, from + blocks).toArray();
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 20})
    void restoredHeadBringsBackALongPromptThatSharedAFailedOnesPrefix(int cachedBefore) {
        var index = indexOf(1 << 20);
        long[] failed = chain(0, 130);
        System.arraycopy(chain(5000, 30), 0, failed, 100, 30);
        index.record(first, failed, 10_000);
        index.record(first, chain(0, 1562), 10_000);

        index.withdraw(first, failed, cachedBefore);
        assertThat(matched(index, first, chain(0, 1562))).isEqualTo(cachedBefore);
        index.restore(first, chain(0, 512), 10_000);

        assertThat(matched(index, first, chain(0, 1562))).isEqualTo(1562);
        assertThat(index.size()).isEqualTo(1562);
    }

    @Test
    void evictsTailsBeforeHeads() {
        var index = indexOf(1 << 20);
        index.record(first, chain(100, 8), 10);

        index.record(first, chain(200, 5), 10);

        assertThat(matched(index, first, chain(100, 8))).isEqualTo(5);
        assertThat(matched(index, second, chain(100, 8))).isZero();
    }

    @Test
    void promptLongerThanTheCacheKeepsItsHead() {
        var index = indexOf(1 << 20);

        index.record(first, chain(0, 50), 10);

        assertThat(matched(index, first, chain(0, 50))).isEqualTo(10);
        assertThat(index.size()).isEqualTo(10);
    }

    @Test
    void memoryLimitIsSharedAndShrinksAsThePoolGrows() {
        var index = indexOf(2 * bytesOfOnePrompt(32));
        index.record(first, chain(0, 100), Long.MAX_VALUE);
        assertThat(index.size()).isEqualTo(32);

        datastore.replace(Pools.specs(4), "test");
        index.follow(datastore.snapshot());

        assertThat(matched(index, first, chain(0, 100))).isEqualTo(12);
        assertThat(index.bytes()).isEqualTo(bytesOfOnePrompt(32) / 2);
    }

    @Test
    void endpointThatRejoinsHasNoCredit() {
        var index = indexOf(1 << 20);
        index.record(first, chain(0, 5), 10);

        datastore.replace(List.of(), "test");
        datastore.replace(Pools.specs(2), "test");
        index.follow(datastore.snapshot());
        index.record(first, chain(0, 5), 10);

        assertThat(matched(index, datastore.snapshot().endpoints().get(0), chain(0, 5)))
                .isZero();
        assertThat(index.size()).isZero();
    }

    @Property(seed = "4", tries = 60)
    void agreesWithAListKeptInOrderOfUse(@ForAll long seed) {
        var random = new Random(seed);
        var index = indexOf(1 << 20);
        List<Long> newestFirst = new ArrayList<>();
        int capacity = 1;
        for (int step = 0; step < 300; step++) {
            capacity = step % 100 == 0 ? 1 + random.nextInt(300) : capacity;
            long[] chain = branchingChain(random);
            List<Long> blocks = LongStream.of(chain).boxed().toList();

            assertThat(matched(index, first, chain))
                    .isEqualTo(blocks.stream().takeWhile(newestFirst::contains).count());

            index.record(first, chain, capacity);
            newestFirst.removeAll(blocks);
            newestFirst.addAll(0, blocks);
            newestFirst
                    .subList(Math.min(capacity, newestFirst.size()), newestFirst.size())
                    .clear();
            assertThat(index.size()).isEqualTo(newestFirst.size());
        }
    }

    @Test
    void shrinksWhenItsShareOfMemoryDoesThoughThePoolIsUnchanged() {
        var bytes = new AtomicLong(2 * bytesOfOnePrompt(64));
        var index = new ApproximateIndex(bytes::get);
        index.follow(datastore.snapshot());
        long[] chain = LongStream.rangeClosed(1, 64).toArray();
        index.record(first, chain, 1000);
        assertThat(index.size()).isEqualTo(64);

        bytes.set(2 * bytesOfOnePrompt(32));
        index.follow(datastore.snapshot());

        assertThat(index.size()).isEqualTo(32);
        assertThat(matched(index, first, chain)).isEqualTo(32);
    }
}
