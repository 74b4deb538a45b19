package io.epp.server;

import io.epp.server.extproc.BodyMode;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.ArgGroup;
import picocli.CommandLine.Option;

/** The server's flags, in the groups that {@code --help} shows. */
final class ServerOptions {
    private static final long HEAP = Runtime.getRuntime().maxMemory();

    @ArgGroup(validate = false, heading = "%nEndpoints:%n")
    Endpoints endpoints = new Endpoints();

    @ArgGroup(validate = false, heading = "%nScheduling:%n")
    Scheduling scheduling = new Scheduling();

    @ArgGroup(validate = false, heading = "%nServing:%n")
    Serving serving = new Serving();

    @ArgGroup(validate = false, heading = "%nEngine metrics:%n")
    ScrapeOptions scraping = new ScrapeOptions();

    @ArgGroup(validate = false, heading = "%nLimits (sizes such as 4096, 25MB, 64MiB):%n")
    Limits limits = new Limits();

    static ServerOptions of(String... arguments) {
        var options = new ServerOptions();
        Main.configure(new CommandLine(options)).parseArgs(arguments);
        return options;
    }

    static final class Endpoints {
        @Option(
                names = "--endpoints",
                split = ",",
                paramLabel = "HOST:PORT",
                description = "A fixed pool, one entry for each rank.")
        List<String> fixed = new ArrayList<>();

        @Option(
                names = "--endpoints-file",
                paramLabel = "FILE",
                description = "A YAML or JSON file of endpoints, which is watched.")
        @Nullable
        Path file;

        @Option(
                names = "--pool-name",
                paramLabel = "NAME",
                description = "The pool's name in metrics. Default: default.")
        String poolName = "default";
    }

    static final class Scheduling {
        @Option(
                names = "--config-file",
                paramLabel = "FILE",
                description = "An EndpointPickerConfig. Default: the built-in policy.")
        @Nullable
        Path configFile;

        @Option(names = "--config-text", paramLabel = "YAML", description = "The same, as text.")
        @Nullable
        String configText;
    }

    static final class Serving {
        @Option(names = "--bind-address", paramLabel = "IP", description = "For all ports. Default: every interface.")
        @Nullable
        String bindAddress;

        @Option(names = "--grpc-port", paramLabel = "PORT", description = "ext-proc and health. Default: 9002.")
        int grpcPort = 9002;

        @Option(
                names = "--grpc-health-port",
                paramLabel = "PORT",
                description = "Health, in plain text. Default: 9003.")
        int healthPort = 9003;

        @Option(names = "--metrics-port", paramLabel = "PORT", description = "Prometheus metrics. Default: 9090.")
        int metricsPort = 9090;

        @Option(
                names = "--secure-serving",
                arity = "0..1",
                fallbackValue = "true",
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
                names = "--body-mode",
                paramLabel = "MODE",
                description =
                        "What to assume of a gateway that does not say how it sends bodies: duplex (default), buffered, streamed or none.")
        BodyMode bodyMode = BodyMode.DUPLEX;

        @Option(
                names = "--body-wait",
                paramLabel = "DURATION",
                description = "How long such a gateway has to begin the body. Default: 10s.")
        Duration bodyWait = Duration.ofSeconds(10);
    }

    static final class Limits {
        @Option(
                names = "--max-body-size",
                paramLabel = "SIZE",
                converter = Units.Bytes.class,
                description = "A larger request gets 413. Default: 64MiB.")
        long body = 64L << 20;

        @Option(
                names = "--max-held-bodies-size",
                paramLabel = "SIZE",
                converter = Units.Bytes.class,
                description = "For all bodies at once; past it, 503. Default: a quarter of the heap.")
        long heldBodies = HEAP / 4;

        @Option(
                names = "--max-index-size",
                paramLabel = "SIZE",
                converter = Units.Bytes.class,
                description = "For prefix indexes; past it, the oldest tails go. Default: a quarter of the heap.")
        long index = HEAP / 4;

        @Option(names = "--max-json-depth", paramLabel = "N", description = "A deeper body gets 400. Default: 1000.")
        int jsonDepth = 1000;

        @Option(
                names = "--max-label-values",
                paramLabel = "N",
                description = "Further models and tenants are labelled \"other\". Default: 1000.")
        int labelValues = 1000;
    }

    void validate() throws CommandException {
        requireRange("--grpc-port", serving.grpcPort, 0, 65535);
        requireRange("--grpc-health-port", serving.healthPort, 0, 65535);
        requireRange("--metrics-port", serving.metricsPort, 0, 65535);
        requireRange("--body-wait, in ms,", serving.bodyWait.toMillis(), 1, Integer.MAX_VALUE);
        requireRange("--max-body-size", limits.body, 1, 1 << 30);
        requireRange("--max-held-bodies-size", limits.heldBodies, 1, HEAP);
        requireRange("--max-index-size", limits.index, 1, HEAP);
        requireRange("--max-json-depth", limits.jsonDepth, 1, 10_000);
        requireRange("--max-label-values", limits.labelValues, 1, Integer.MAX_VALUE);
        if (scheduling.configFile != null && scheduling.configText != null) {
            throw CommandException.usage("give --config-file or --config-text, not both");
        }
    }

    static void requireRange(String flag, long value, long min, long max) throws CommandException {
        if (value < min || value > max) {
            throw CommandException.usage(flag + " must be between " + min + " and " + max + ", got " + value);
        }
    }
}
