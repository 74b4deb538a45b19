package io.epp.server.pool;

import io.epp.datastore.EndpointSpec;
import io.epp.datastore.file.PoolsFile;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.server.support.SetupException;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Where a pool's endpoints come from. A list or a file wins over the config's file discovery, and that over Kubernetes.
 *
 * @param fixed empty unless the pool never changes
 * @param file an endpoints file to watch
 */
public record DiscoverySettings(
        List<EndpointSpec> fixed, @Nullable Path file, ClusterSettings cluster) {
    public static DiscoverySettings of(List<EndpointSpec> fixed) {
        return new DiscoverySettings(fixed, null, ClusterSettings.NONE);
    }

    /** Whether these settings are for many pools. It reads the endpoints file, if there is one. */
    public boolean namesPools() throws SetupException {
        try {
            return file == null ? fixed.isEmpty() && cluster.namesPools() : PoolsFile.namesPools(file);
        } catch (InvalidDocumentException e) {
            throw SetupException.usage(String.valueOf(e.getMessage()));
        }
    }
}
