package io.epp.server.http;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.netty.handler.ssl.SslContext;
import org.jspecify.annotations.Nullable;

/**
 * Where a leg goes.
 *
 * @param rank the header that picks a rank behind the port; null for none
 * @param indexInPod the rank's number within its pod, by which its other ports are offset
 * @param tls null for plain HTTP
 */
public record Target(
        Address address,
        @Nullable String rank,
        int indexInPod,
        @Nullable SslContext tls) {
    public static Target of(Endpoint endpoint, @Nullable SslContext tls) {
        EndpointSpec spec = endpoint.spec();
        boolean isWhole = spec.engineRank() == EndpointSpec.WHOLE_PORT;
        int portIndex = spec.pod() == null ? 0 : spec.pod().portIndex();
        return new Target(
                endpoint.address(),
                isWhole ? null : Integer.toString(spec.engineRank()),
                isWhole ? portIndex : spec.engineRank(),
                tls);
    }

    public Target withRank(@Nullable String other) {
        return new Target(address, other, other == null ? indexInPod : Integer.parseInt(other), tls);
    }
}
