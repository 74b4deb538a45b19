package io.epp.datastore;

import java.util.Map;

/** What discovery says of one endpoint: one data-parallel rank of one pod. */
public record EndpointSpec(String namespace, String name, Address address, Map<String, String> labels) {
    public static final String DEFAULT_NAMESPACE = "default";

    public EndpointSpec {
        labels = Map.copyOf(labels);
    }

    /** {@code namespace/name}, unique in a pool. */
    public String id() {
        return namespace + "/" + name;
    }
}
