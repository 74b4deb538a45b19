package io.epp.server.cli;

import io.epp.datastore.kubernetes.LeaderElection;
import io.epp.server.cli.support.Flags;
import io.epp.server.pool.ClusterSettings;
import io.epp.server.support.SetupException;
import java.nio.file.Path;
import java.time.Duration;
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
            names = "--ha-lease-name",
            paramLabel = "NAME",
            description = "That Lease. Default: named after the pool, or with many pools after the Deployment.")
    private @Nullable String leaseName;

    @Option(
            names = "--ha-lease-duration",
            paramLabel = "DURATION",
            description = "For which the others wait after the leader's last renewal. Default: 15s.")
    private Duration lease = LeaderElection.Timing.USUAL.lease();

    @Option(
            names = "--ha-renew-deadline",
            paramLabel = "DURATION",
            description = "After which a leader that cannot renew steps down. Default: 10s.")
    private Duration renewDeadline = LeaderElection.Timing.USUAL.leadsFor();

    @Option(
            names = "--ha-retry-period",
            paramLabel = "DURATION",
            description = "Between tries to take or renew the Lease. Default: 2s.")
    private Duration retry = LeaderElection.Timing.USUAL.retry();

    @Option(
            names = "--metrics-endpoint-auth",
            arity = "0..1",
            paramLabel = "BOOL",
            description = "/metrics needs a bearer token that may get that path. Default: true.")
    @Nullable
    Boolean metricsAuth;

    ClusterSettings settings(Map<String, String> environment) throws SetupException {
        Flags.requireRange("--ha-lease-duration, in s,", lease.toSeconds(), 1, 86_400);
        Flags.requireRange("--ha-renew-deadline, in ms,", renewDeadline.toMillis(), 2, lease.toSeconds() * 1000 - 1);
        Flags.requireRange("--ha-retry-period, in ms,", retry.toMillis(), 1, renewDeadline.toMillis() - 1);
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
                new LeaderElection.Timing(lease, renewDeadline, retry),
                metricsAuth,
                environment.getOrDefault("POD_NAME", ""),
                environment.getOrDefault("POD_TEMPLATE_HASH", ""));
    }

    boolean namesUnusedLease() {
        return !elect
                && (leaseName != null
                        || !new LeaderElection.Timing(lease, renewDeadline, retry).equals(LeaderElection.Timing.USUAL));
    }
}
