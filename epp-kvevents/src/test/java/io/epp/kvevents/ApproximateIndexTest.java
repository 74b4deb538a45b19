package io.epp.kvevents;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.testing.Pools;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class ApproximateIndexTest {
    private final Datastore datastore = Pools.of(2);
    private final Endpoint first = datastore.snapshot().endpoints().get(0);
    private final Endpoint second = datastore.snapshot().endpoints().get(1);

    private ApproximateIndex indexOf(long bytes) {
        var index = new ApproximateIndex(() -> bytes);
        index.follow(datastore.snapshot());
        return index;
    }

    private static long[] chain(long from, int blocks) {
        return LongStream.range(from, from + blocks).toArray();
    }

    @Test
    void evictsTailsBeforeHeads() {
        var index = indexOf(1 << 20);
        index.record(first, chain(100, 8), 10);

        index.record(first, chain(200, 5), 10);

        assertThat(index.matchedBlocks(first, chain(100, 8))).isEqualTo(5);
        assertThat(index.matchedBlocks(second, chain(100, 8))).isZero();
    }

    @Test
    void promptLongerThanTheCacheKeepsItsHead() {
        var index = indexOf(1 << 20);

        index.record(first, chain(0, 50), 10);

        assertThat(index.matchedBlocks(first, chain(0, 50))).isEqualTo(10);
        assertThat(index.size()).isEqualTo(10);
    }

    @Test
    void memoryLimitIsSharedAndShrinksAsThePoolGrows() {
        var index = indexOf(64L * BlockLru.BYTES_PER_BLOCK);
        index.record(first, chain(0, 100), Long.MAX_VALUE);
        assertThat(index.size()).isEqualTo(32);

        datastore.replace(Pools.specs(4), "test");
        index.follow(datastore.snapshot());

        assertThat(index.matchedBlocks(first, chain(0, 100))).isEqualTo(16);
        assertThat(index.size()).isEqualTo(16);
    }

    @Test
    void endpointThatRejoinsHasNoCredit() {
        var index = indexOf(1 << 20);
        index.record(first, chain(0, 5), 10);

        datastore.replace(List.of(), "test");
        datastore.replace(Pools.specs(2), "test");
        index.follow(datastore.snapshot());
        index.record(first, chain(0, 5), 10);

        assertThat(index.matchedBlocks(datastore.snapshot().endpoints().get(0), chain(0, 5)))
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
            long[] chain = new long[random.nextInt(30)];
            long parent = 0;
            for (int i = 0; i < chain.length; i++) {
                parent = new Random(parent + random.nextInt(i % 5 == 0 ? 3 : 1)).nextLong();
                chain[i] = parent;
            }
            List<Long> blocks = LongStream.of(chain).boxed().toList();

            assertThat(index.matchedBlocks(first, chain))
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
}
