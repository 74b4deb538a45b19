package io.epp.kvevents.table;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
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
                table.put(key, value, payload, table.linkTo(key));
                expected.compute(key, (same, old) -> value == 0 ? null : List.of(value, payload));
                assertThat(table.get(key)).isEqualTo(value);
            }

            expected.forEach((key, entry) -> {
                int slot = table.slotOf(key);
                assertThat(entry).containsExactly(table.valueAt(slot), table.payloadAt(slot));
                assertThat(table.slotLinkedBy(table.linkAt(slot))).isEqualTo(slot);
            });
            assertThat(IntStream.range(0, table.slots())
                            .filter(slot -> table.valueAt(slot) != 0)
                            .mapToObj(table::keyAt))
                    .hasSameElementsAs(expected.keySet());
            assertThat(table.size()).isEqualTo(expected.size());
        }
    }
}
