package io.epp.server.process;

import io.epp.server.tls.TlsPolicy;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A picker's ports and their TLS. A port of 0 takes any free one.
 *
 * @param bindAddress null for every interface, and for loopback on the HTTP port
 * @param sharedPort an ext-proc port on which the model chooses the pool; null for none
 * @param httpPort null for no front
 * @param certPath the ext-proc port's certificate; null for a self-signed one
 * @param clientCa signs the certificates that gateways must show; null to ask for none
 * @param metricsCertDir null for plain HTTP on the metrics port
 */
public record ListenSettings(
        @Nullable String bindAddress,
        int grpcPort,
        @Nullable Integer sharedPort,
        int healthPort,
        int metricsPort,
        @Nullable Integer httpPort,
        boolean secure,
        @Nullable Path certPath,
        @Nullable Path clientCa,
        @Nullable Path metricsCertDir,
        @Nullable Path metricsClientCa,
        TlsPolicy tlsPolicy) {

    /** Free ports on loopback, and a front on the given one. */
    public static ListenSettings onLoopback(int httpPort) {
        return new ListenSettings(
                "127.0.0.1",
                0,
                null,
                0,
                0,
                httpPort,
                true,
                null,
                null,
                null,
                null,
                TlsPolicy.of("VersionTLS12", List.of()));
    }
}
