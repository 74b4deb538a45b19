package io.epp.kvevents.approximate;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.testing.Pools;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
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

    @Property(seed = "5", tries = 20)
    void largePoolMatchesAsASmallOneDoesWhileMembersComeAndGo(@ForAll long seed) {
        var random = new Random(seed);
        Datastore small = Pools.of(2);
        Datastore large = Pools.of(2);
        var expected = new ApproximateIndex(() -> 1 << 30);
        expected.follow(small.snapshot());
        var actual = new ApproximateIndex(() -> 1 << 30);
        actual.follow(large.snapshot());
        for (int step = 1; step < 400; step++) {
            if (step % 50 == 0) {
                List<EndpointSpec> staying = Pools.specs(6).stream()
                        .filter(spec -> spec.address().equals(first.address()) || random.nextBoolean())
                        .toList();
                small.replace(staying, "test");
                large.replace(
                        Stream.concat(
                                        staying.stream(),
                                        Pools.specs(7 + ApproximateIndex.SMALL_POOL).stream()
                                                .skip(6))
                                .toList(),
                        "test");
                expected.follow(small.snapshot());
                actual.follow(large.snapshot());
            }
            long[] chain = branchingChain(random);
            List<Endpoint> few = small.snapshot().endpoints();
            List<Endpoint> many = large.snapshot().endpoints();
            for (int i = 0; i < few.size(); i++) {
                assertThat(matched(actual, many.get(i), chain)).isEqualTo(matched(expected, few.get(i), chain));
            }
            assertThat(IntStream.of(actual.matchedBlocks(chain)).sum())
                    .isEqualTo(IntStream.of(expected.matchedBlocks(chain)).sum());
            int picked = random.nextInt(few.size());
            int capacity = random.nextInt(10) == 0 ? 20 : 90;
            expected.record(few.get(picked), chain, capacity);
            actual.record(many.get(picked), chain, capacity);
        }
    }

    private static long[] chain(long from, int blocks) {
        return LongStream.range(from, from + blocks).toArray();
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
        var index = indexOf(64L * BlockLru.BYTES_PER_BLOCK);
        index.record(first, chain(0, 100), Long.MAX_VALUE);
        assertThat(index.size()).isEqualTo(32);

        datastore.replace(Pools.specs(4), "test");
        index.follow(datastore.snapshot());

        assertThat(matched(index, first, chain(0, 100))).isEqualTo(16);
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
        var bytes = new AtomicLong(2 * 64 * BlockLru.BYTES_PER_BLOCK);
        var index = new ApproximateIndex(bytes::get);
        index.follow(datastore.snapshot());
        long[] chain = LongStream.rangeClosed(1, 64).toArray();
        index.record(first, chain, 1000);
        assertThat(index.size()).isEqualTo(64);

        bytes.set(bytes.get() / 2);
        index.follow(datastore.snapshot());

        assertThat(index.size()).isEqualTo(32);
        assertThat(matched(index, first, chain)).isEqualTo(32);
    }
}
