package io.epp.server;

import io.epp.server.log.Logging;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** The server's flags, in the groups that {@code --help} shows. */
final class ServerOptions implements FlagGroups {
    private static final long HEAP = Runtime.getRuntime().maxMemory();

    @Option(
            names = {"-v", "--v"},
            paramLabel = "LEVEL",
            description = "Logging: up to 2 (default) changes of state, 3 each request, 4 each score.")
    private int verbosity = 2;

    @Option(names = "--zap-log-level", hidden = true)
    private @Nullable String zapLevel;

    final KubernetesOptions kubernetes = new KubernetesOptions();

    final Endpoints endpoints = new Endpoints();

    final Scheduling scheduling = new Scheduling();

    final ServingOptions serving = new ServingOptions();

    final ScrapeOptions scraping = new ScrapeOptions();

    final KvEventOptions kvEvents = new KvEventOptions();
    final ReplicaOptions replicas = new ReplicaOptions();
    final ConnectorOptions connector = new ConnectorOptions();
    final PluginDirectory plugins = new PluginDirectory();
    final InsightOptions insight = new InsightOptions();
    final Limits limits = new Limits();

    /** For the doctor, which must not take a running server's Lease or ports. */
    boolean onlyLooks;

    Map<String, String> environment = System.getenv();

    @Spec(Spec.Target.MIXEE)
    @SuppressWarnings("NullAway.Init")
    private CommandSpec command;

    /** Parses the flags as the {@code epp} command would. */
    static ServerOptions of(String... arguments) {
        CommandLine commandLine = Main.commandLine();
        commandLine.parseArgs(GoFlags.normalize(arguments, commandLine.getCommandSpec()));
        return commandLine.<Main>getCommand().options;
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
    }

    static final class Scheduling {
        @Option(
                names = "--config-file",
                paramLabel = "FILE",
                description = "An EndpointPickerConfig, which is watched. Default: the built-in policy.")
        @Nullable
        Path configFile;

        @Option(names = "--config-text", paramLabel = "YAML", description = "The same, as text.")
        @Nullable
        String configText;

        @Option(
                names = "--warm-up-period",
                paramLabel = "DURATION",
                description = "In which an endpoint that joins a busy pool grows to its full share. Default: 30s.")
        Duration warmUp = Duration.ofSeconds(30);
    }

    static final class Limits {
        @Option(
                names = "--max-body-size",
                paramLabel = "SIZE",
                converter = Converters.Bytes.class,
                description = "A larger request gets 413. Default: 64MiB.")
        long body = 64L << 20;

        @Option(
                names = "--max-held-bodies-size",
                paramLabel = "SIZE",
                converter = Converters.Bytes.class,
                description = "For all bodies at once; past it, 503. Default: a quarter of the heap.")
        long heldBodies = HEAP / 4;

        @Option(
                names = "--max-index-size",
                paramLabel = "SIZE",
                converter = Converters.Bytes.class,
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

    @Override
    public void addGroupsTo(CommandSpec command) {
        FlagGroups.add(command, "Kubernetes", kubernetes);
        FlagGroups.add(command, "Endpoints without Kubernetes", endpoints);
        FlagGroups.add(command, "Scheduling", scheduling);
        FlagGroups.add(command, "Plugins", plugins);
        FlagGroups.add(command, "Serving", serving);
        FlagGroups.add(command, "With --http-port", connector);
        FlagGroups.add(command, "Engine metrics", scraping);
        FlagGroups.add(command, "KV events", kvEvents);
        FlagGroups.add(command, "Active replicas", replicas);
        FlagGroups.add(command, "Checks and traces", insight);
        FlagGroups.add(command, "Limits (sizes such as 4096, 25MB, 64MiB)", limits);
        InertSettings.addFlagsTo(command);
    }

    void validate() throws CommandException {
        serving.validate();
        kvEvents.validate();
        requireRange("--max-body-size", limits.body, 1, 1 << 30);
        requireRange("--max-held-bodies-size", limits.heldBodies, 1, HEAP);
        requireRange("--max-index-size", limits.index, 1, HEAP);
        requireRange("--warm-up-period, in s,", scheduling.warmUp.toSeconds(), 0, 86_400);
        requireRange("--max-json-depth", limits.jsonDepth, 1, 10_000);
        requireRange("--max-label-values", limits.labelValues, 1, Integer.MAX_VALUE);
        if (scheduling.configFile != null && scheduling.configText != null) {
            throw CommandException.usage("give --config-file or --config-text, not both");
        }
    }

    /** The Go pickers' log level overrides {@code -v}; their "debug" is level 1, which here says no more than 0. */
    int verbosity() throws CommandException {
        if (zapLevel == null) {
            return Math.max(0, verbosity);
        }
        return switch (zapLevel.toLowerCase(Locale.ROOT)) {
            case "info", "debug" -> 0;
            case "warn", "error", "panic" -> Logging.WARNINGS_ONLY;
            default -> {
                if (!zapLevel.matches("\\d{1,3}")) {
                    throw CommandException.usage(
                            "--zap-log-level must be debug, info, error or a number, got " + zapLevel);
                }
                yield Integer.parseInt(zapLevel);
            }
        };
    }

    List<String> notices(List<String> unusedVariables) {
        List<String> notices = new ArrayList<>(InertSettings.notices(command, unusedVariables));
        if (connector.name != null && !connector.name.equals("sglang") && serving.httpPort == null) {
            notices.add(
                    "--kv-connector has no effect without --http-port: behind a gateway, the sidecar runs the legs");
        }
        return notices;
    }

    static void requireRange(String flag, long value, long min, long max) throws CommandException {
        if (value < min || value > max) {
            throw CommandException.usage(flag + " must be between " + min + " and " + max + ", got " + value);
        }
    }
}
