package io.epp.scheduling.config.legacy;

import static java.util.Map.entry;

import java.util.Map;
import java.util.Optional;

/** The Go pickers' plugin types that epp does not have, with what to use instead. */
public final class RefusedTypes {
    private static final Map<String, String> INSTEAD = Map.ofEntries(
            entry(
                    "encode-filter|always-disagg-multimodal-decider",
                    "remove the encode stage; media are encoded where the prompt is prefilled"),
            entry("mm-embeddings-cache-(producer|scorer)", "use prefix-cache-scorer, which tells media apart"),
            entry(
                    "burst-prefix-cache-producer",
                    "use approx-prefix-cache-producer, which records each pick before the next"),
            entry("p2p-source-producer", "use precise-prefix-cache-producer, which sends the request to the cache"),
            entry(
                    "topology-(extractor|affinity-filter|affinity-scorer)|disaggregatedset-rollout-screener",
                    "use label-selector-filter or header-label-affinity-scorer"),
            entry(
                    "dcgm-(data-source|extractor)",
                    "use kv-cache-utilization-scorer, or customMetrics of core-metrics-extractor"),
            entry("k8s-notification-source", "remove it; the pool's pods are always watched"),
            entry("vllmgrpc-parser|vertexai-parser", "remove it; gRPC requests are routed by load"),
            entry("sglanghttp-parser", "remove it; /generate is always parsed"),
            entry(
                    "multicluster-.+",
                    "use the type without that prefix, and list each cluster's gateway in an endpoints file"));

    private RefusedTypes() {}

    public static Optional<String> explain(String type) {
        return INSTEAD.entrySet().stream()
                .filter(refused -> type.matches(refused.getKey()))
                .findFirst()
                .map(refused -> "the plugin type \"" + type + "\" is not supported; " + refused.getValue());
    }
}
