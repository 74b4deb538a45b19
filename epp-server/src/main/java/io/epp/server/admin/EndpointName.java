package io.epp.server.admin;

import io.epp.datastore.EndpointSpec;
import org.jspecify.annotations.Nullable;

/** How a finding or a decision names an endpoint in JSON. */
public record EndpointName(String name, String namespace, String address) {
    static EndpointName of(EndpointSpec spec) {
        return new EndpointName(spec.name(), spec.namespace(), spec.address().toString());
    }

    static @Nullable EndpointName orNull(@Nullable EndpointSpec spec) {
        return spec == null ? null : of(spec);
    }
}
