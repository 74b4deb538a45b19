package io.epp.scheduling.sharing;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.testing.Pools;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class StoredResponsesTest {
    @Property(seed = "18", tries = 100)
    void theMostRecentlyUsedAreKeptWithinTheLimit(@ForAll long seed) {
        List<Endpoint> pool = Pools.of(3).snapshot().endpoints();
        var stored = new StoredResponses(72 * 10);
        Map<String, Address> expected = new LinkedHashMap<>(16, 1, true);
        var random = new Random(seed);
        for (int i = 0; i < 200; i++) {
            String id = "resp_" + random.nextInt(25);
            if (random.nextBoolean()) {
                Endpoint endpoint = pool.get(random.nextInt(3));
                stored.put(StoredResponses.keyOf(id), endpoint);
                expected.put(id, endpoint.address());
                expected.keySet()
                        .removeAll(expected.keySet().stream()
                                .limit(Math.max(0, expected.size() - 10))
                                .toList());
            }
            assertThat(stored.homeOf(id)).isEqualTo(expected.get(id));
            assertThat(stored.usedBytes()).isLessThanOrEqualTo(stored.limitBytes());
        }
    }
}
