package io.epp.server.pool;

import io.epp.datastore.kubernetes.PoolSource;
import io.epp.server.support.SetupException;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What names a pool on Kubernetes, and what else is asked of the cluster.
 *
 * @param poolName the InferencePool; with any other source of endpoints, only the pool's name
 * @param selector the labels of the pods to serve without an InferencePool
 * @param metricsAuth whether the metrics need a token; null for the default, which is that they do on Kubernetes
 * @param podName this process's own pod; empty if it is not known
 */
public record ClusterSettings(
        String namespace,
        @Nullable String poolName,
        String group,
        @Nullable String selector,
        List<Integer> targetPorts,
        @Nullable Path kubeconfig,
        boolean electsLeader,
        @Nullable Boolean metricsAuth,
        String podName) {

    public static final String DEFAULT_GROUP = "inference.networking.k8s.io";
    public static final ClusterSettings NONE =
            new ClusterSettings("default", null, DEFAULT_GROUP, null, List.of(), null, false, null, "");

    /** Without a pool name it is the Deployment's, which is a pod's name less its last two parts. Null if there is neither. */
    public @Nullable String name() {
        return poolName != null
                ? poolName
                : podName.matches(".+-[^-]+-[^-]+") ? podName.replaceFirst("-[^-]+-[^-]+$", "") : null;
    }

    /** Null if the settings name no pool. */
    @Nullable
    PoolSource source() throws SetupException {
        if ((selector == null) != targetPorts.isEmpty()) {
            throw SetupException.usage("--endpoint-selector and --endpoint-target-ports go together");
        }
        try {
            if (selector != null) {
                return new PoolSource.Selector(namespace, selector, targetPorts);
            }
            return poolName == null ? null : new PoolSource.Pool(namespace, group, poolName);
        } catch (IllegalArgumentException e) {
            throw SetupException.usage("in the Kubernetes flags: " + e.getMessage());
        }
    }
}
