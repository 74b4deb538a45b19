package io.epp.kvevents.approximate;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.function.LongConsumer;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class BlockLruTest {
    @Property(seed = "15", tries = 50)
    void agreesWithALinkedSetWhileHashesAreTouchedAndRemoved(@ForAll long seed) {
        var random = new Random(seed);
        int capacity = 1 + random.nextInt(150);
        var blocks = new BlockLru(capacity);
        Set<Long> oldestFirst = new LinkedHashSet<>();
        Set<Long> told = new HashSet<>();
        LongConsumer toggle =
                hash -> assertThat(told.add(hash) || told.remove(hash)).isTrue();
        for (int step = 0; step < 2000; step++) {
            long hash = random.nextInt(200);
            oldestFirst.remove(hash);
            if (random.nextInt(3) == 0) {
                blocks.remove(hash, toggle);
            } else {
                blocks.touch(hash, toggle);
                oldestFirst.add(hash);
            }
            if (oldestFirst.size() > capacity) {
                oldestFirst.remove(oldestFirst.iterator().next());
            }
            long probe = random.nextInt(200);
            assertThat(blocks.contains(probe)).isEqualTo(oldestFirst.contains(probe));
        }
        List<Long> held = new ArrayList<>();
        blocks.forEach(held::add);
        assertThat(held).containsExactlyElementsOf(oldestFirst).hasSize(blocks.size());
        assertThat(told).isEqualTo(oldestFirst);
    }
}
