package io.epp.server.pool;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.file.FileDiscovery;
import io.epp.datastore.file.PoolsFile;
import io.epp.datastore.fleet.NamedPool;
import io.epp.datastore.kubernetes.PoolSource;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.scheduling.plugins.settings.FileDiscoveryPlugin;
import io.epp.server.metrics.MetricsPage;
import io.epp.server.support.SetupException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Chooses where the endpoints come from, and loads them. */
final class Discovery {
    private static final Logger LOG = LoggerFactory.getLogger(Discovery.class);

    private Discovery() {}

    /** @param onlyLooks whether to stay out of the election */
    static PoolConnection start(
            DiscoverySettings settings,
            boolean onlyLooks,
            @Nullable FileDiscoveryPlugin plugin,
            Datastore datastore,
            MetricsPage metrics,
            Clock clock)
            throws SetupException, InvalidDocumentException {
        boolean listed = settings.file() != null || !settings.fixed().isEmpty();
        if (!listed && plugin == null) {
            PoolSource source = settings.cluster().source();
            if (source == null) {
                throw SetupException.usage(
                        "no endpoints: give --pool-name or --endpoint-selector on Kubernetes, or else "
                                + "--endpoints HOST:PORT,... or --endpoints-file FILE (or try \"epp demo\")");
            }
            return new ClusterConnection(settings.cluster(), onlyLooks, source, datastore, metrics, clock);
        }
        warnOfClusterFlags(settings.cluster());
        if (plugin != null && !listed) {
            return FileDiscovery.start(Path.of(plugin.path()), plugin.watchFile(), datastore)::close;
        }
        if (plugin != null) {
            LOG.warn("the config's file-discovery has no effect, because a flag names the endpoints");
        }
        if (settings.file() != null) {
            return FileDiscovery.start(settings.file(), true, datastore)::close;
        }
        datastore.replace(settings.fixed(), "listed in --endpoints");
        return () -> {};
    }

    /** Call only if the settings name many pools. */
    static PoolConnection startFleet(DiscoverySettings settings, boolean onlyLooks, PoolResources resources)
            throws SetupException {
        try {
            if (settings.file() == null) {
                return start(settings, onlyLooks, null, new Datastore(), resources.page, resources.clock);
            }
            warnOfClusterFlags(settings.cluster());
            PoolsFile file = PoolsFile.start(settings.file());
            return new PoolConnection() {
                @Override
                public List<NamedPool> pools() {
                    return file.pools();
                }

                @Override
                public void close() {
                    file.close();
                }
            };
        } catch (InvalidDocumentException e) {
            throw SetupException.usage(String.valueOf(e.getMessage()));
        }
    }

    private static void warnOfClusterFlags(ClusterSettings cluster) {
        Map.of(
                        "--endpoint-selector",
                        cluster.selector() != null,
                        "--pool-selector",
                        cluster.poolSelector() != null,
                        "--kubeconfig",
                        cluster.kubeconfig() != null,
                        "--ha-enable-leader-election",
                        cluster.electsLeader(),
                        "--metrics-endpoint-auth",
                        Boolean.TRUE.equals(cluster.metricsAuth()))
                .forEach((flag, given) -> {
                    if (given) {
                        LOG.warn("{} has no effect, because the endpoints do not come from Kubernetes", flag);
                    }
                });
    }
}
