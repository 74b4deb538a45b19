package io.epp.server.process;

import io.epp.datastore.kubernetes.PoolSource;
import io.epp.server.body.request.BodyParser;
import io.epp.server.http.disagg.Connector;
import io.epp.server.request.BodyLimits;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * All that a sidecar's process is built from. Each rank adds its number to {@code port} and to {@code enginePort}.
 *
 * @param metricsPort 0 for none
 * @param notices what the log should say of the settings at start-up
 */
public record SidecarSettings(
        Members members,
        @Nullable String bindAddress,
        int port,
        int enginePort,
        int ranks,
        int metricsPort,
        boolean secure,
        @Nullable Path certPath,
        Connector connector,
        BodyParser parser,
        BodyLimits.Settings bodies,
        List<String> notices) {

    /** Where the sidecar learns whom it may dial. */
    public sealed interface Members {}

    public record InFile(Path file) implements Members {}

    public record InCluster(PoolSource.Pool pool, @Nullable Path kubeconfig) implements Members {}
}
