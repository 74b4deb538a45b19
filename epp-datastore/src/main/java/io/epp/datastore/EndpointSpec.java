package io.epp.datastore;

import java.util.Map;

/**
 * What discovery says of one endpoint: one data-parallel rank of one pod.
 *
 * @param instance tells apart two processes that have had the same name and address, such as by the pod's UID
 * @param engineRank where one port serves several ranks, the local index that reaches this one; else {@link #WHOLE_PORT}
 */
public record EndpointSpec(
        String namespace, String name, Address address, Map<String, String> labels, String instance, int engineRank) {
    public static final String DEFAULT_NAMESPACE = "default";
    public static final int WHOLE_PORT = -1;

    public EndpointSpec {
        labels = Map.copyOf(labels);
    }

    public EndpointSpec(String namespace, String name, Address address, Map<String, String> labels) {
        this(namespace, name, address, labels, "", WHOLE_PORT);
    }

    /** {@code namespace/name}, unique in a pool. */
    public String id() {
        return namespace + "/" + name;
    }

    EndpointSpec ofEngine(int label, int localIndex) {
        return new EndpointSpec(namespace, name + "-engine-" + label, address, labels, instance, localIndex);
    }

    boolean isSameProcessAs(EndpointSpec other) {
        return address.equals(other.address) && instance.equals(other.instance);
    }
}
