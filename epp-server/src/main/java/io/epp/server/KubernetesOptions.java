package io.epp.server;

import io.epp.datastore.kubernetes.PoolSource;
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
                    "The InferencePool to serve. With any other source of endpoints, only the pool's name in metrics and the Lease.")
    @Nullable
    String poolName;

    @Option(names = "--pool-namespace", paramLabel = "NAME", description = "Default: $NAMESPACE, else default.")
    @Nullable
    String namespace;

    @Option(
            names = "--pool-group",
            paramLabel = "GROUP",
            description = "inference.networking.k8s.io (default) or " + EXPERIMENTAL_GROUP + ".")
    String group = "inference.networking.k8s.io";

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
            names = "--metrics-endpoint-auth",
            arity = "0..1",
            paramLabel = "BOOL",
            description = "/metrics needs a bearer token that may get that path. Default: true.")
    @Nullable
    Boolean metricsAuth;

    /** Null if the flags name no pool. */
    @Nullable
    PoolSource source(Map<String, String> environment) throws CommandException {
        String where = namespace(environment);
        if ((selector == null) != targetPorts.isEmpty()) {
            throw CommandException.usage("--endpoint-selector and --endpoint-target-ports go together");
        }
        try {
            if (selector != null) {
                return new PoolSource.Selector(where, selector, targetPorts);
            }
            return poolName == null ? null : new PoolSource.Pool(where, group, poolName);
        } catch (IllegalArgumentException e) {
            throw CommandException.usage("in the Kubernetes flags: " + e.getMessage());
        }
    }

    /** Without the flag, the name of the Deployment: a pod's name less its last two parts. Null if there is neither. */
    @Nullable
    String name(Map<String, String> environment) {
        String pod = environment.getOrDefault("POD_NAME", "");
        return poolName != null
                ? poolName
                : pod.matches(".+-[^-]+-[^-]+") ? pod.replaceFirst("-[^-]+-[^-]+$", "") : null;
    }

    String namespace(Map<String, String> environment) {
        String fromEnvironment = environment.getOrDefault("NAMESPACE", "");
        return namespace != null ? namespace : fromEnvironment.isEmpty() ? "default" : fromEnvironment;
    }
}
