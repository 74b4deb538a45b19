package io.epp.server.cli;

import io.epp.datastore.Clock;
import io.epp.datastore.kubernetes.PoolSource;
import io.epp.scheduling.api.Stage;
import io.epp.server.body.request.BodyParser;
import io.epp.server.cli.support.Flags;
import io.epp.server.cli.support.ProgressLine;
import io.epp.server.cli.support.Signals;
import io.epp.server.http.disagg.LegSettings;
import io.epp.server.log.Logging;
import io.epp.server.pool.ClusterSettings;
import io.epp.server.process.SidecarServer;
import io.epp.server.process.SidecarSettings;
import io.epp.server.request.BodyLimits;
import io.epp.server.support.SetupException;
import io.epp.server.tls.ClientTls;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code epp sidecar}. */
@Command(name = "sidecar", description = "Runs the prefill and decode legs of split requests, beside a decode engine.")
public final class SidecarCommand implements Callable<Integer> {
    private static final Path OWN_NAMESPACE = Path.of("/var/run/secrets/kubernetes.io/serviceaccount/namespace");

    enum Callee {
        PREFILLER(Stage.PREFILL),
        DECODER(Stage.DECODE),
        ENCODER(Stage.ENCODE);

        final String stage;

        Callee(String stage) {
            this.stage = stage;
        }
    }

    @Option(names = "--port", paramLabel = "PORT", description = "The pool's first target port. Default: 8000.")
    int port = 8000;

    @Option(
            names = {"--model-server-port", "--vllm-port"},
            paramLabel = "PORT",
            description = "The engine's, on 127.0.0.1. Default: 8200.")
    int enginePort = 8200;

    @Option(
            names = "--data-parallel-size",
            paramLabel = "N",
            description = "Serve that many ranks, each adding its number to both ports. Default: 1.")
    int ranks = 1;

    @Mixin
    final ConnectorOptions connector = new ConnectorOptions();

    @Option(
            names = "--inference-pool",
            paramLabel = "[NAMESPACE/]NAME",
            description =
                    "The pool whose ready pods may be asked to prefill. Default: $INFERENCE_POOL, else the one that selects this pod.")
    @Nullable
    String pool;

    @Option(
            names = "--pool-group",
            paramLabel = "GROUP",
            description = "inference.networking.k8s.io (default) or " + KubernetesOptions.EXPERIMENTAL_GROUP + ".")
    String poolGroup = ClusterSettings.DEFAULT_GROUP;

    @Option(names = "--kubeconfig", paramLabel = "FILE", description = "Default: the pod's service account.")
    @Nullable
    Path kubeconfig;

    @Option(
            names = "--endpoints-file",
            paramLabel = "FILE",
            description = "The pool without Kubernetes; it is watched.")
    @Nullable
    Path endpointsFile;

    @Option(names = "--bind-address", paramLabel = "IP", description = "For all ports. Default: every interface.")
    @Nullable
    String bindAddress;

    @Option(
            names = {"--secure-serving", "--secure-proxy"},
            arity = "0..1",
            paramLabel = "BOOL",
            description = "Serve TLS. Default: true.")
    boolean secure = true;

    @Option(
            names = "--cert-path",
            paramLabel = "DIR",
            description = "Holds tls.crt and tls.key, which are reloaded when they change. Default: self-signed.")
    @Nullable
    Path certPath;

    @Option(names = "--metrics-port", paramLabel = "PORT", description = "The sidecar's own metrics. Default: none.")
    int metricsPort;

    @Option(
            names = "--metrics-cert-dir",
            paramLabel = "DIR",
            description = "Like --cert-path, for the metrics port. Default: plain HTTP.")
    private @Nullable Path metricsCertDir;

    @Mixin
    private final TlsPolicyOptions tls = new TlsPolicyOptions();

    @Mixin
    private final EngineTlsOptions engineTls = new EngineTlsOptions();

    @Option(
            names = "--enable-tls",
            split = ",",
            paramLabel = "STAGE",
            description = "Like --engine-tls=full, for only some of prefiller, decoder and encoder.")
    private List<Callee> securedStages = new ArrayList<>();

    @Option(
            names = "--tls-insecure-skip-verify",
            split = ",",
            paramLabel = "STAGE",
            description = "Those whose certificates are not checked.")
    private List<Callee> uncheckedStages = new ArrayList<>();

    @Option(
            names = "--drain-timeout",
            paramLabel = "DURATION",
            description = "How long new requests are still served after SIGTERM. Default: 5s; 0 on a terminal.")
    Duration drainTimeout = ProgressLine.TERMINAL ? Duration.ZERO : Duration.ofSeconds(5);

    @Mixin
    final BodyOptions bodies = new BodyOptions();

    @Option(names = "--max-json-depth", paramLabel = "N", description = "A deeper body gets 400. Default: 1000.")
    int jsonDepth = BodyParser.DEFAULT_MAX_DEPTH;

    @Option(names = "--enable-ssrf-protection", arity = "0..1", hidden = true)
    boolean guarded = true;

    @Option(
            names = {"-v", "--v", "--zap-log-level"},
            hidden = true)
    @Nullable
    String logLevel;

    Map<String, String> environment = System.getenv();

    SidecarCommand() {}

    /** Parses the flags as {@code epp sidecar} would in that environment. */
    public static SidecarCommand of(Map<String, String> environment, String... flags) {
        CommandLine epp = EppCommand.commandLine();
        epp.parseArgs(GoFlags.normalize(
                Stream.concat(Stream.of("sidecar"), Stream.of(flags)).toArray(String[]::new), epp.getCommandSpec()));
        SidecarCommand command =
                Objects.requireNonNull(epp.getSubcommands().get("sidecar")).getCommand();
        command.environment = environment;
        return command;
    }

    @Override
    public Integer call() throws SetupException, InterruptedException {
        Logging.configure(0);
        var server = new SidecarServer(settings(), Clock.SYSTEM);
        return Signals.runUntilSignalled(() -> {
            try (server) {
                server.drain(drainTimeout);
            }
        });
    }

    public SidecarSettings settings() throws SetupException {
        validate();
        LegSettings legs = connector.settings(environment, engineTls.lentAuthorization(environment));
        BodyLimits.Settings held = bodies.settings(0L);
        return new SidecarSettings(
                endpointsFile != null ? new SidecarSettings.InFile(endpointsFile) : inCluster(),
                bindAddress,
                port,
                enginePort,
                ranks,
                metricsPort,
                secure,
                certPath,
                metricsCertDir,
                tls.policy(),
                tlsByStage(),
                legs,
                new BodyParser(jsonDepth),
                held,
                Stream.concat(notices().stream(), held.shares().notices().stream())
                        .toList());
    }

    private Map<String, ClientTls.Settings> tlsByStage() {
        return Stream.of(Callee.values())
                .filter(callee -> engineTls.isOn() || securedStages.contains(callee))
                .collect(Collectors.toMap(
                        callee -> callee.stage,
                        callee -> uncheckedStages.contains(callee)
                                ? engineTls.whenOn().verifying(ClientTls.Verify.NONE)
                                : engineTls.whenOn()));
    }

    private void validate() throws SetupException {
        engineTls.validate(!securedStages.isEmpty());
        Flags.requireRange("--data-parallel-size", ranks, 1, 1024);
        Flags.requireRange("--port", port, 0, 65_536L - ranks);
        Flags.requireRange("--model-server-port", enginePort, 1, 65_536L - ranks);
        Flags.requireRange("--metrics-port", metricsPort, 0, 65_535);
        Flags.requireRange("--max-json-depth", jsonDepth, 1, 10_000);
        if (port != 0 && Math.abs(port - enginePort) < ranks) {
            throw SetupException.usage("the ports from --port and from --model-server-port overlap");
        }
        if (pool != null && endpointsFile != null) {
            throw SetupException.usage("give --inference-pool or --endpoints-file, not both");
        }
    }

    private List<String> notices() {
        List<String> notices = new ArrayList<>();
        if (!guarded) {
            notices.add("--enable-ssrf-protection=false has no effect: only members of the pool are ever dialled");
        }
        if (logLevel != null) {
            notices.add("the log level has no effect: the sidecar logs changes of state and failures, never requests");
        }
        if (!secure && certPath != null) {
            notices.add("--cert-path has no effect with --secure-serving=false");
        }
        return notices;
    }

    /** The namespace of this pod; empty if it is not known. */
    private String ownNamespace() {
        try {
            String named = environment.getOrDefault("POD_NAMESPACE", environment.getOrDefault("NAMESPACE", ""));
            return named.isEmpty() ? Files.readString(OWN_NAMESPACE).strip() : named;
        } catch (IOException notInAPod) {
            return "";
        }
    }

    private SidecarSettings.Members inCluster() throws SetupException {
        String named = pool != null ? pool : environment.getOrDefault("INFERENCE_POOL", "");
        String pod = environment.getOrDefault("POD_NAME", environment.getOrDefault("HOSTNAME", ""));
        if (named.isEmpty() && !pod.isEmpty() && !ownNamespace().isEmpty()) {
            return new SidecarSettings.OfOwnPod(ownNamespace(), pod, poolGroup, kubeconfig);
        }
        if (named.isEmpty()) {
            throw SetupException.usage(
                    "the sidecar dials only members of its pool: give --inference-pool NAMESPACE/NAME or --endpoints-file FILE");
        }
        if (!named.matches("([^/]+/)?[^/]+")) {
            throw SetupException.usage("--inference-pool must be NAME or NAMESPACE/NAME, got " + named);
        }
        int slash = named.indexOf('/');
        try {
            return new SidecarSettings.InCluster(
                    new PoolSource.Pool(
                            slash < 0 ? "default" : named.substring(0, slash), poolGroup, named.substring(slash + 1)),
                    kubeconfig);
        } catch (IllegalArgumentException e) {
            throw SetupException.usage(String.valueOf(e.getMessage()));
        }
    }
}
