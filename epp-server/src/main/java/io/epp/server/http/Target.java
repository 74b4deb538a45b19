package io.epp.server.http;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import org.jspecify.annotations.Nullable;

/** An engine's port, and the rank behind it if it has several. */
public record Target(Address address, @Nullable String rank) {
    public static Target of(Endpoint endpoint) {
        int rank = endpoint.spec().engineRank();
        return new Target(endpoint.address(), rank == EndpointSpec.WHOLE_PORT ? null : Integer.toString(rank));
    }
}
