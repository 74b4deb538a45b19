package io.epp.scheduling.config.legacy;

import static java.util.Map.entry;

import java.util.Map;
import java.util.Optional;

/** The Go pickers' plugin types that epp does not have, with what to use instead if anything does their job. */
public final class RefusedTypes {
    private static final Map<String, String> INSTEAD = Map.ofEntries(
            entry(
                    "burst-prefix-cache-producer",
                    "use approx-prefix-cache-producer, which records each pick before the next"),
            entry("k8s-notification-source", "remove it; the pool's pods are always watched"),
            entry("vertexai-parser", "epp cannot read Vertex AI's gRPC requests, and has nothing that does that job"),
            entry("multicluster-.+", "epp does not route between clusters, and has nothing that does that job"));

    private RefusedTypes() {}

    public static Optional<String> explain(String type) {
        return INSTEAD.entrySet().stream()
                .filter(refused -> type.matches(refused.getKey()))
                .findFirst()
                .map(refused -> "the plugin type \"" + type + "\" is not supported; " + refused.getValue());
    }
}
