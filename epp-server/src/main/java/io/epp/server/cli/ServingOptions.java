package io.epp.server.cli;

import io.epp.server.cli.support.Flags;
import io.epp.server.cli.support.ProgressLine;
import io.epp.server.extproc.BodyMode;
import io.epp.server.extproc.ExtProcSettings;
import io.epp.server.process.ListenSettings;
import io.epp.server.request.Headers;
import io.epp.server.support.SetupException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The flags about the server's ports and what it tells the gateway. */
final class ServingOptions {
    @Option(
            names = "--bind-address",
            paramLabel = "IP",
            description = "For all ports. Default: every interface, but loopback for --http-port.")
    @Nullable
    String bindAddress;

    @Option(names = "--grpc-port", paramLabel = "PORT", description = "ext-proc and health. Default: 9002.")
    int grpcPort = 9002;

    @Option(
            names = "--shared-port",
            paramLabel = "PORT",
            description = "ext-proc for all pools, chosen by model. It may be --grpc-port. Default: none.")
    private @Nullable Integer sharedPort;

    @Option(names = "--grpc-health-port", paramLabel = "PORT", description = "Health, in plain text. Default: 9003.")
    int healthPort = 9003;

    @Option(names = "--metrics-port", paramLabel = "PORT", description = "Prometheus metrics. Default: 9090.")
    int metricsPort = 9090;

    @Option(
            names = "--http-port",
            paramLabel = "PORT",
            description = "An OpenAI-compatible front, for use without a gateway. Default: none.")
    @Nullable
    Integer httpPort;

    @Option(
            names = "--secure-serving",
            arity = "0..1",
            paramLabel = "BOOL",
            description = "TLS on the ext-proc port. Default: true.")
    boolean secure = true;

    @Option(
            names = "--cert-path",
            paramLabel = "DIR",
            description = "Holds tls.crt and tls.key, which are reloaded when they change. Default: self-signed.")
    @Nullable
    Path certPath;

    @Option(
            names = "--metrics-cert-dir",
            paramLabel = "DIR",
            description = "The same for the metrics port. Default: plain HTTP.")
    @Nullable
    Path metricsCertDir;

    @Option(
            names = "--metrics-client-ca-file",
            paramLabel = "FILE",
            description = "Clients of the metrics port need a certificate from this CA.")
    @Nullable
    Path metricsClientCa;

    @Option(
            names = "--client-ca-file",
            paramLabel = "FILE",
            description = "Gateways need a certificate from this CA on the ext-proc ports.")
    private @Nullable Path clientCa;

    @Mixin
    private final TlsPolicyOptions tls = new TlsPolicyOptions();

    @Option(
            names = "--drain-timeout",
            paramLabel = "DURATION",
            description = "How long new requests are still served after SIGTERM. Default: 30s; 0 on a terminal.")
    Duration drainTimeout = ProgressLine.TERMINAL ? Duration.ZERO : Duration.ofSeconds(30);

    @Option(
            names = "--body-mode",
            paramLabel = "MODE",
            description =
                    "What to assume of a gateway that does not say how it sends bodies: duplex (default), buffered, streamed or none.")
    @Nullable
    BodyMode bodyMode;

    @Option(
            names = "--body-wait",
            paramLabel = "DURATION",
            description = "How long such a gateway has to begin the body. Default: 10s.")
    Duration bodyWait = ExtProcSettings.DEFAULTS.bodyWait();

    @Option(
            names = "--max-batch-delay",
            paramLabel = "DURATION",
            description =
                    "The longest that a gateway's message waits while the picker gathers response chunks to save CPU; 0 for never. Default: 2ms.")
    Duration batchDelay = ExtProcSettings.DEFAULTS.batchDelay();

    @Option(
            names = "--disable-endpoint-subset-filter",
            arity = "0..1",
            paramLabel = "BOOL",
            description = "Ignore the gateway's subset hint. Default: false.")
    boolean ignoreSubset;

    @Option(
            names = "--emit-endpoint-scores",
            arity = "0..1",
            paramLabel = "BOOL",
            description = "Put each candidate's score in the metadata. Default: false.")
    boolean emitScores;

    @Option(
            names = "--pass-steering-fields",
            arity = "0..1",
            paramLabel = "BOOL",
            description =
                    "Leave fields that name a host or a rank in request bodies, for callers that run prefill and decode themselves. Default: false.")
    boolean passSteeringFields;

    @Option(names = "--destination-endpoint-hint-key", hidden = true)
    String destinationKey = Headers.DESTINATION;

    @Option(names = "--destination-endpoint-hint-metadata-namespace", hidden = true)
    String destinationNamespace = ExtProcSettings.LB_NAMESPACE;

    void validate() throws SetupException {
        Flags.requireRange("--grpc-port", grpcPort, 0, 65535);
        Flags.requireRange("--shared-port", Objects.requireNonNullElse(sharedPort, 0), 0, 65535);
        Flags.requireRange("--grpc-health-port", healthPort, 0, 65535);
        Flags.requireRange("--metrics-port", metricsPort, 0, 65535);
        Flags.requireRange("--http-port", Objects.requireNonNullElse(httpPort, 0), 0, 65535);
        Flags.requireRange("--body-wait, in ms,", bodyWait.toMillis(), 1, Integer.MAX_VALUE);
        if (clientCa != null && !secure) {
            throw SetupException.usage("--client-ca-file needs --secure-serving=true");
        }
        if (metricsClientCa != null && metricsCertDir == null) {
            throw SetupException.usage("--metrics-client-ca-file needs --metrics-cert-dir");
        }
    }

    ListenSettings listen() throws SetupException {
        return new ListenSettings(
                bindAddress,
                grpcPort,
                sharedPort,
                healthPort,
                metricsPort,
                httpPort,
                secure,
                certPath,
                clientCa,
                metricsCertDir,
                metricsClientCa,
                tls.policy());
    }

    ExtProcSettings extProc(Map<String, String> environment) throws SetupException {
        // The earliest Go pickers chose their one mode by this variable.
        boolean toldNotToStream = "false".equalsIgnoreCase(environment.get("USE_STREAMING"));
        BodyMode assumed = bodyMode != null ? bodyMode : toldNotToStream ? BodyMode.BUFFERED : BodyMode.DUPLEX;
        Flags.requireRange("--max-batch-delay, in ms,", batchDelay.toMillis(), 0, 50);
        return new ExtProcSettings(
                assumed,
                bodyWait,
                batchDelay,
                destinationKey.toLowerCase(Locale.ROOT),
                destinationNamespace,
                !ignoreSubset,
                emitScores);
    }
}
