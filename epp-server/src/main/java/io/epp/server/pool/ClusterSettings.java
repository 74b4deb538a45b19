package io.epp.server.pool;

import com.google.common.base.Splitter;
import io.epp.datastore.kubernetes.LeaderElection;
import io.epp.datastore.kubernetes.PoolSource;
import io.epp.server.support.SetupException;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What names a pool on Kubernetes, and what else is asked of the cluster.
 *
 * @param poolName the InferencePool, or several with commas; with any other source of endpoints, only the pool's name
 * @param poolSelector the labels of the InferencePools to serve
 * @param leaseName null for the usual one
 * @param selector the labels of the pods to serve without an InferencePool
 * @param metricsAuth whether the metrics need a token; null for the default, which is that they do on Kubernetes
 * @param podName this process's own pod; empty if it is not known
 * @param revision the hash of that pod's template; empty if it is not known
 */
public record ClusterSettings(
        String namespace,
        @Nullable String poolName,
        @Nullable String poolSelector,
        String group,
        @Nullable String selector,
        List<Integer> targetPorts,
        @Nullable Path kubeconfig,
        boolean electsLeader,
        @Nullable String leaseName,
        LeaderElection.Timing timing,
        @Nullable Boolean metricsAuth,
        String podName,
        String revision) {

    public static final String DEFAULT_GROUP = "inference.networking.k8s.io";
    public static final ClusterSettings NONE = new ClusterSettings(
            "default",
            null,
            null,
            DEFAULT_GROUP,
            null,
            List.of(),
            null,
            false,
            null,
            LeaderElection.Timing.USUAL,
            null,
            "",
            "");

    /** Without a pool name it is the Deployment's, which is a pod's name less its last two parts. Null if there is neither. */
    public @Nullable String name() {
        return poolName != null && !namesPools()
                ? poolName
                : podName.matches(".+-[^-]+-[^-]+") ? podName.replaceFirst("-[^-]+-[^-]+$", "") : null;
    }

    boolean namesPools() {
        return selector == null && (poolSelector != null || (poolName != null && poolName.contains(",")));
    }

    /** The pools that are asked for by name. */
    List<String> poolNames() {
        return Splitter.on(',')
                .trimResults()
                .omitEmptyStrings()
                .splitToStream(Objects.requireNonNullElse(poolName, ""))
                .distinct()
                .toList();
    }

    /** The settings of one of many pools. */
    ClusterSettings forPool(String name) {
        return new ClusterSettings(
                namespace,
                name,
                null,
                group,
                null,
                List.of(),
                kubeconfig,
                electsLeader,
                leaseName,
                timing,
                metricsAuth,
                podName,
                revision);
    }

    /** Null if the settings name no pool. */
    @Nullable
    PoolSource source() throws SetupException {
        if ((selector == null) != targetPorts.isEmpty()) {
            throw SetupException.usage("--endpoint-selector and --endpoint-target-ports go together");
        }
        if (selector != null && poolSelector != null) {
            throw SetupException.usage("give --endpoint-selector or --pool-selector, not both");
        }
        if (namesPools() && poolSelector == null && poolNames().isEmpty()) {
            throw SetupException.usage("--pool-name names no pool");
        }
        try {
            if (namesPools()) {
                return new PoolSource.Fleet(
                        namespace, group, poolNames(), Objects.requireNonNullElse(poolSelector, ""));
            }
            if (selector != null) {
                return new PoolSource.Selector(namespace, selector, targetPorts);
            }
            return poolName == null ? null : new PoolSource.Pool(namespace, group, poolName);
        } catch (IllegalArgumentException e) {
            throw SetupException.usage("in the Kubernetes flags: " + e.getMessage());
        }
    }
}
