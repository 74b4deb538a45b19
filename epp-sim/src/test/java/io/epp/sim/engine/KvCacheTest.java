package io.epp.sim.engine;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;

class KvCacheTest {
    private static final int HASHES = 40;

    /** The same rules on plain lists. */
    private static final class NaiveCache {
        final List<Long> pins = new ArrayList<>();
        final List<Long> idleOldestFirst = new ArrayList<>();
        final int capacity;
        int reserved;

        NaiveCache(int capacity) {
            this.capacity = capacity;
        }

        int available() {
            return capacity - reserved - (int) pins.stream().distinct().count();
        }

        boolean holds(long hash) {
            return pins.contains(hash) || idleOldestFirst.contains(hash);
        }

        void reserve(int blocks) {
            reserved += blocks;
            while (idleOldestFirst.size() > available()) {
                idleOldestFirst.remove(0);
            }
        }

        void pin(Long hash) {
            idleOldestFirst.remove(hash);
            pins.add(hash);
        }

        void unpin(Long hash) {
            pins.remove(hash);
            if (!pins.contains(hash)) {
                idleOldestFirst.add(hash);
            }
        }
    }

    @Property(seed = "20", tries = 100)
    void holdsTheSameBlocksAsANaiveCache(@ForAll @IntRange(min = 1, max = 20) int capacity, @ForAll long seed) {
        var random = new SplittableRandom(seed);
        long[] hashes = random.longs(HASHES).toArray();
        var cache = new KvCache(capacity, evicted -> {});
        var naive = new NaiveCache(capacity);

        for (int i = 0; i < 300; i++) {
            long hash = hashes[random.nextInt(HASHES)];
            int operation = random.nextInt(8);
            if (operation < 2) {
                int blocks = random.nextInt(Math.min(3, naive.available()) + 1);
                cache.reserve(blocks);
                naive.reserve(blocks);
            } else if (operation < 4 && naive.reserved > 0) {
                assertThat(cache.publish(hash)).isEqualTo(cache.find(hash));
                naive.reserved--;
                naive.pin(hash);
            } else if (operation == 4 && naive.reserved > 0) {
                cache.unreserve(1);
                naive.reserved--;
            } else if (operation == 5 && naive.holds(hash)) {
                cache.pin(cache.find(hash));
                naive.pin(hash);
            } else if (!naive.pins.isEmpty()) {
                long pinned = naive.pins.get(random.nextInt(naive.pins.size()));
                cache.unpin(cache.find(pinned));
                naive.unpin(pinned);
            }

            assertThat(cache.available()).isEqualTo(naive.available());
            assertThat(LongStream.of(hashes).filter(each -> (cache.find(each) != KvCache.ABSENT) != naive.holds(each)))
                    .isEmpty();
        }
    }
}
