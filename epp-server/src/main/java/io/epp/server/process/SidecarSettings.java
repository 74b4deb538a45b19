package io.epp.server.process;

import io.epp.datastore.kubernetes.PoolSource;
import io.epp.server.body.request.BodyParser;
import io.epp.server.http.disagg.LegSettings;
import io.epp.server.request.BodyLimits;
import io.epp.server.tls.ClientTls;
import io.epp.server.tls.TlsPolicy;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * All that a sidecar's process is built from. Each rank adds its number to {@code port} and to {@code enginePort}.
 *
 * @param metricsPort 0 for none
 * @param tlsByStage has no entry for a stage whose legs are plain HTTP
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
        @Nullable Path metricsCertDir,
        TlsPolicy tlsPolicy,
        Map<String, ClientTls.Settings> tlsByStage,
        LegSettings legs,
        BodyParser parser,
        BodyLimits.Settings bodies,
        List<String> notices) {

    /** Where the sidecar learns whom it may dial. */
    public sealed interface Members {}

    /** The InferencePool that selects this pod. */
    public record OfOwnPod(
            String namespace,
            String pod,
            String group,
            @Nullable Path kubeconfig) implements Members {}

    public record InFile(Path file) implements Members {}

    public record InCluster(PoolSource.Pool pool, @Nullable Path kubeconfig) implements Members {}
}
