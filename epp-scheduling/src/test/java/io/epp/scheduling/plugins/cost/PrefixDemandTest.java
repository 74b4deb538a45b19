package io.epp.scheduling.plugins.cost;

import static io.epp.scheduling.TestPool.request;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.scheduling.TestPool;
import io.epp.scheduling.api.Request;
import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;

class PrefixDemandTest {
    @Property(seed = "9", tries = 100)
    void countsAllThatShareThePrefixAndNoneThatFall256TokensShort(
            @ForAll @Size(max = 10) List<@IntRange(min = 1, max = 300) Integer> sharedBlocks,
            @ForAll @IntRange(min = 4, max = 300) int asked) {
        var demand = new PrefixDemand();
        var entries = sharedBlocks.stream()
                .map(blocks -> new PrefixDemand.Entry(request(1, 64 * blocks, 2 + blocks % 3, 100)))
                .toList();
        entries.forEach(demand::onStart);
        demand.onStart(new PrefixDemand.Entry(new Request("model", "salt", TestPool.prompt(1, 64 * 300), true)));

        int sharing = demand.sharing(request(1, 64 * 300), 64 * asked);

        assertThat((long) sharing)
                .isBetween(
                        sharedBlocks.stream().filter(blocks -> blocks >= asked).count(),
                        sharedBlocks.stream()
                                .filter(blocks -> blocks > asked - 4)
                                .count());
        entries.forEach(demand::onEnd);
        assertThat(demand.sharing(request(1, 64 * 300), 64 * asked)).isZero();
    }
}
