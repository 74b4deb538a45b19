package io.epp.kvevents;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class LongTableTest {
    @Property(seed = "6", tries = 20)
    void agreesWithAMapAsItGrowsAndShrinks(@ForAll long seed) {
        var random = new Random(seed);
        var table = new LongTable(2, true, new MemoryBudget());
        Map<Long, List<Number>> expected = new HashMap<>();
        for (int removalsInTen : new int[] {1, 9, 5, 10}) {
            for (int step = 0; step < 2000; step++) {
                long key = (long) (random.nextInt(400) - 200) << (random.nextBoolean() ? 0 : 40);
                int value = random.nextInt(10) < removalsInTen ? 0 : random.nextInt() | 1;
                long payload = random.nextLong();
                table.put(key, value, payload);
                expected.compute(key, (same, old) -> value == 0 ? null : List.of(value, payload));
                assertThat(table.get(key)).isEqualTo(value);
            }

            table.rewriteAll((key, value, payload) -> {
                assertThat(expected.get(key)).containsExactly(value, payload);
                return payload % 3 == 0 ? 0 : value;
            });
            expected.values().removeIf(entry -> entry.get(1).longValue() % 3 == 0);
            expected.forEach((key, entry) -> assertThat(entry).containsExactly(table.get(key), table.payload(key)));
            assertThat(table.size()).isEqualTo(expected.size());
        }
    }
}
