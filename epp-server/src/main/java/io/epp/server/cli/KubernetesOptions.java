package io.epp.server.cli;

import io.epp.server.pool.ClusterSettings;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags that name a pool on Kubernetes, and what else is asked of the cluster. */
final class KubernetesOptions {
    static final String EXPERIMENTAL_GROUP = "inference.networking.x-k8s.io";

    @Option(
            names = "--pool-name",
            paramLabel = "NAME",
            description =
                    "The InferencePool to serve, or several with commas. With any other source of endpoints, only the pool's name in metrics and the Lease.")
    @Nullable
    String poolName;

    @Option(
            names = "--pool-selector",
            paramLabel = "SELECTOR",
            description = "Serve every InferencePool that has these labels.")
    private @Nullable String poolSelector;

    @Option(names = "--pool-namespace", paramLabel = "NAME", description = "Default: $NAMESPACE, else default.")
    @Nullable
    String namespace;

    @Option(
            names = "--pool-group",
            paramLabel = "GROUP",
            description = "inference.networking.k8s.io (default) or " + EXPERIMENTAL_GROUP + ".")
    String group = ClusterSettings.DEFAULT_GROUP;

    @Option(
            names = "--endpoint-selector",
            paramLabel = "SELECTOR",
            description = "Serve the pods with these labels, without an InferencePool.")
    @Nullable
    String selector;

    @Option(
            names = "--endpoint-target-ports",
            split = ",",
            paramLabel = "PORT",
            description = "Those pods' ports, one for each rank.")
    List<Integer> targetPorts = new ArrayList<>();

    @Option(
            names = "--kubeconfig",
            paramLabel = "FILE",
            description = "Default: $KUBECONFIG, ~/.kube/config or the pod's service account.")
    @Nullable
    Path kubeconfig;

    @Option(
            names = "--ha-enable-leader-election",
            arity = "0..1",
            paramLabel = "BOOL",
            description = "Only the holder of a Lease is ready. Default: false.")
    boolean elect;

    @Option(
            names = "--lease-name",
            paramLabel = "NAME",
            description = "That Lease. Default: named after the pool, or with many pools after the Deployment.")
    private @Nullable String leaseName;

    @Option(
            names = "--metrics-endpoint-auth",
            arity = "0..1",
            paramLabel = "BOOL",
            description = "/metrics needs a bearer token that may get that path. Default: true.")
    @Nullable
    Boolean metricsAuth;

    ClusterSettings settings(Map<String, String> environment) {
        String fromEnvironment = environment.getOrDefault("NAMESPACE", "");
        return new ClusterSettings(
                namespace != null ? namespace : fromEnvironment.isEmpty() ? "default" : fromEnvironment,
                poolName,
                poolSelector,
                group,
                selector,
                targetPorts,
                kubeconfig,
                elect,
                leaseName,
                metricsAuth,
                environment.getOrDefault("POD_NAME", ""));
    }

    boolean namesUnusedLease() {
        return leaseName != null && !elect;
    }
}
