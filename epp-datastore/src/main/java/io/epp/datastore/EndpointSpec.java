package io.epp.datastore;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What discovery says of one endpoint: one data-parallel rank of one pod.
 *
 * @param instance tells apart two processes that have had the same name and address, such as by the pod's UID
 * @param engineRank where one port serves several ranks, the local index that reaches this one; else {@link #WHOLE_PORT}
 * @param pod null unless the endpoint comes from Kubernetes
 */
public record EndpointSpec(
        String namespace,
        String name,
        Address address,
        Map<String, String> labels,
        String instance,
        int engineRank,
        @Nullable PodPort pod) {
    /** A pod, and the place of the endpoint's port among the pool's target ports. Its node's address is empty if that is not known. */
    public record PodPort(String name, int portIndex, String nodeIp) {
        public PodPort(String name, int portIndex) {
            this(name, portIndex, "");
        }
    }

    public static final String DEFAULT_NAMESPACE = "default";
    public static final String ROLE_LABEL = "llm-d.ai/role";
    public static final int WHOLE_PORT = -1;
    /** Between the name of a port that is split and the label of one of its engines. */
    public static final String ENGINE_INFIX = "-engine-";

    public EndpointSpec {
        labels = Map.copyOf(labels);
    }

    public EndpointSpec(
            String namespace,
            String name,
            Address address,
            Map<String, String> labels,
            String instance,
            int engineRank) {
        this(namespace, name, address, labels, instance, engineRank, null);
    }

    public EndpointSpec(String namespace, String name, Address address, Map<String, String> labels) {
        this(namespace, name, address, labels, "", WHOLE_PORT);
    }

    /** {@code namespace/name}, unique in a pool. */
    public String id() {
        return namespace + "/" + name;
    }

    EndpointSpec ofEngine(int label, int localIndex) {
        return new EndpointSpec(namespace, name + ENGINE_INFIX + label, address, labels, instance, localIndex, pod);
    }

    boolean isSameProcessAs(EndpointSpec other) {
        return address.equals(other.address) && instance.equals(other.instance);
    }
}
