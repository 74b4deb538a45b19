package io.epp.testing;

import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.EndpointSpec;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Pools for tests that dial nothing. */
public final class Pools {
    private Pools() {}

    /** Named {@code rank-N}, on port 8000 + N. */
    public static EndpointSpec spec(int rank) {
        return new EndpointSpec("default", "rank-" + rank, new Address("127.0.0.1", 8000 + rank), Map.of());
    }

    public static List<EndpointSpec> specs(int ranks) {
        return IntStream.range(0, ranks).mapToObj(Pools::spec).toList();
    }

    public static Datastore of(int ranks) {
        var datastore = new Datastore();
        datastore.replace(specs(ranks), "test");
        return datastore;
    }
}
