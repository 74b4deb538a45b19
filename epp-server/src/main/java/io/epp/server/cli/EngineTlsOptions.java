package io.epp.server.cli;

import io.epp.server.cli.support.EngineKey;
import io.epp.server.support.SetupException;
import io.epp.server.tls.ClientTls;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags that say how the picker and the sidecar reach secured engines. */
final class EngineTlsOptions {
    @Option(
            names = "--engine-tls",
            paramLabel = "CHECK",
            description =
                    "Call engines over TLS, and check their certificates: full, ca (any name) or none. Default: plain HTTP.")
    private ClientTls.@Nullable Verify verify;

    @Option(
            names = "--engine-ca-file",
            paramLabel = "FILE",
            description = "Their CA, as PEM. It is reloaded when it changes. Default: the JVM's.")
    private @Nullable Path caFile;

    @Option(
            names = "--engine-client-cert-dir",
            paramLabel = "DIR",
            description = "Holds the tls.crt and tls.key to show them. Default: none.")
    private @Nullable Path certificateFolder;

    @Option(
            names = "--lend-engine-key",
            description =
                    "Give $VLLM_API_KEY to forwarded requests that have no key, so that any client can use the engines.")
    private boolean lendsKey;

    boolean isOn() {
        return verify != null;
    }

    /** What to use for a call that goes over TLS. */
    ClientTls.Settings whenOn() {
        return new ClientTls.Settings(
                Objects.requireNonNullElse(verify, ClientTls.Verify.FULL),
                caFile,
                certificateFolder == null ? null : certificateFolder.resolve("tls.crt"),
                certificateFolder == null ? null : certificateFolder.resolve("tls.key"));
    }

    /** @param isOnOtherwise whether another flag turns TLS on for some calls */
    void validate(boolean isOnOtherwise) throws SetupException {
        if (!isOn() && !isOnOtherwise && (caFile != null || certificateFolder != null)) {
            throw SetupException.usage("--engine-ca-file and --engine-client-cert-dir need --engine-tls");
        }
    }

    /** The authorization header for a forwarded request that has none; empty to add none. */
    String lentAuthorization(Map<String, String> environment) throws SetupException {
        String key = lendsKey ? EngineKey.from(environment) : "";
        if (lendsKey && key.isEmpty()) {
            throw SetupException.usage("--lend-engine-key needs $VLLM_API_KEY");
        }
        return lendsKey ? "Bearer " + key : "";
    }

    boolean lendsKey() {
        return lendsKey;
    }
}
