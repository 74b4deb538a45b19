package io.epp.datastore.kubernetes;

import static java.util.stream.Collectors.joining;

import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Which pods serve, as a label selector, and on which ports. A port's index is its rank. The labels are the InferencePool's own. */
record PoolSpec(String selector, List<Integer> ports, Map<String, String> labels) {
    PoolSpec(String selector, List<Integer> ports) {
        this(selector, ports, Map.of());
    }

    /** Reads an InferencePool of that group. Empty if it is terminating. */
    static Optional<PoolSpec> read(String group, GenericKubernetesResource pool) {
        if (pool.isMarkedForDeletion()) {
            return Optional.empty();
        }
        Field spec = Field.specOf(pool);
        boolean isV1 = group.equals(Kind.STABLE_GROUP);

        List<Field> ports = isV1
                ? spec.get("targetPorts").items().stream()
                        .map(port -> port.get("number"))
                        .toList()
                : List.of(spec.get("targetPortNumber"));
        return Optional.of(new PoolSpec(
                labelsOf(group, spec).entrySet().stream()
                        .map(label -> label.getKey() + "=" + label.getValue())
                        .collect(joining(",")),
                ports.stream().map(port -> checkPort(port.integerOr(0))).toList(),
                Map.copyOf(pool.getMetadata().getLabels())));
    }

    static Map<String, String> labelsOf(String group, Field spec) {
        return (group.equals(Kind.STABLE_GROUP) ? spec.get("selector").get("matchLabels") : spec.get("selector"))
                .textsByKey();
    }

    static int checkPort(int port) {
        if (port < 1 || port > 65535) {
            throw new IllegalArgumentException("a target port must be between 1 and 65535, got " + port);
        }
        return port;
    }
}
