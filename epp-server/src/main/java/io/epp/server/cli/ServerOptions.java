package io.epp.server.cli;

import io.epp.server.body.request.BodyParser;
import io.epp.server.body.request.Dialect;
import io.epp.server.cli.support.Converters;
import io.epp.server.cli.support.EngineKey;
import io.epp.server.cli.support.FlagGroups;
import io.epp.server.cli.support.Flags;
import io.epp.server.http.disagg.LegSettings;
import io.epp.server.log.Logging;
import io.epp.server.metrics.LabelLimits;
import io.epp.server.pool.EngineSecurity;
import io.epp.server.pool.PoolSettings;
import io.epp.server.process.ServerSettings;
import io.epp.server.request.BodyLimits;
import io.epp.server.request.Interpreter;
import io.epp.server.support.SetupException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** The server's flags, in the groups that {@code --help} shows. */
public final class ServerOptions implements FlagGroups {

    @Option(
            names = {"-v", "--v"},
            paramLabel = "LEVEL",
            description = "Logging: up to 2 (default) changes of state, 3 each request, 4 each score.")
    private int verbosity = 2;

    @Option(names = "--zap-log-level", hidden = true)
    private @Nullable String zapLevel;

    final KubernetesOptions kubernetes = new KubernetesOptions();

    final EndpointOptions endpoints = new EndpointOptions();

    final SchedulingOptions scheduling = new SchedulingOptions();

    final ServingOptions serving = new ServingOptions();

    final ScrapeOptions scraping = new ScrapeOptions();

    private final EngineTlsOptions engineTls = new EngineTlsOptions();
    final KvEventOptions kvEvents = new KvEventOptions();
    final ReplicaOptions replicas = new ReplicaOptions();
    final ConnectorOptions connector = new ConnectorOptions();
    final PluginOptions plugins = new PluginOptions();
    final InsightOptions insight = new InsightOptions();
    private final BodyOptions bodies = new BodyOptions();
    final Limits limits = new Limits();

    Map<String, String> environment = System.getenv();

    @Spec(Spec.Target.MIXEE)
    @SuppressWarnings("NullAway.Init")
    private CommandSpec command;

    ServerOptions() {}

    /** Parses the flags as the {@code epp} command would in that environment. */
    public static ServerOptions of(Map<String, String> environment, String... arguments) {
        ServerOptions options = of(arguments);
        options.environment = environment;
        return options;
    }

    /** The same, in this process's environment. */
    public static ServerOptions of(String... arguments) {
        CommandLine commandLine = EppCommand.commandLine();
        commandLine.parseArgs(GoFlags.normalize(arguments, commandLine.getCommandSpec()));
        return commandLine.<EppCommand>getCommand().options;
    }

    static final class Limits {
        @Option(
                names = "--max-index-size",
                paramLabel = "SIZE",
                converter = Converters.Bytes.class,
                description = "For prefix indexes; past it, the oldest tails go. Default: a quarter of the heap.")
        @Nullable
        Long index;

        @Option(names = "--max-json-depth", paramLabel = "N", description = "A deeper body gets 400. Default: 1000.")
        int jsonDepth = BodyParser.DEFAULT_MAX_DEPTH;

        @Option(
                names = "--max-label-values",
                paramLabel = "N",
                description = "Further models are labelled \"other\" in metrics. Default: 1000.")
        @Nullable
        Integer labelValues;

        @Option(
                names = {"--max-tenant-labels", "--fairness-id-metric-label-limit"},
                paramLabel = "N",
                description = "Likewise for tenants. Default: --max-label-values if that is given, else 100.")
        @Nullable
        Integer tenantLabels;

        LabelLimits labels() {
            LabelLimits given = labelValues == null ? LabelLimits.DEFAULT : new LabelLimits(labelValues, labelValues);
            return tenantLabels == null ? given : new LabelLimits(given.models(), tenantLabels);
        }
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
        FlagGroups.add(command, "Secured engines", engineTls);
        FlagGroups.add(command, "KV events", kvEvents);
        FlagGroups.add(command, "Active replicas", replicas);
        FlagGroups.add(command, "Checks and traces", insight);
        FlagGroups.add(command, "Request bodies (sizes such as 4096, 25MB, 64MiB)", bodies);
        FlagGroups.add(command, "Other limits", limits);
        IgnoredFlags.addFlagsTo(command);
    }

    /** Checks the flags and gives what they mean. */
    public ServerSettings settings() throws SetupException {
        validate();
        LegSettings legs = connector.settings(environment, engineTls.lentAuthorization(environment));
        BodyLimits.Settings held = bodies.settings(limits.index);
        var pool = new PoolSettings(
                endpoints.settings(kubernetes.settings(environment)),
                scheduling.config(plugins.folder, held.shares().index(), environment),
                scraping.overrides(),
                kvEvents.settings(serving.bindAddress),
                replicas.settings(environment),
                new Interpreter.Settings(
                        new BodyParser(limits.jsonDepth),
                        legs.connector().dialect() == Dialect.SGLANG,
                        serving.passSteeringFields,
                        scheduling.targets()),
                scheduling.warmUp,
                scheduling.stallTimeout,
                insight.preflight,
                new EngineSecurity(engineTls.isOn() ? engineTls.whenOn() : null, EngineKey.from(environment)),
                limits.labels(),
                insight.logsUsage,
                insight.recording(environment));
        List<String> notices = notices();
        notices.addAll(held.shares().notices());
        Map<String, String> tracing = insight.tracing(environment, notices::add);
        return new ServerSettings(
                pool,
                serving.listen(),
                serving.extProc(environment),
                legs,
                held,
                serving.drainTimeout,
                tracing,
                insight.openRoutes,
                notices);
    }

    private void validate() throws SetupException {
        serving.validate();
        engineTls.validate(false);
        kvEvents.validate();
        Flags.requireRange("--max-index-size", Objects.requireNonNullElse(limits.index, 1L), 1, Long.MAX_VALUE);
        scheduling.validate();
        Flags.requireRange("--max-json-depth", limits.jsonDepth, 1, 10_000);
        Flags.requireRange("--max-label-values", limits.labels().models(), 1, Integer.MAX_VALUE);
        Flags.requireRange("--max-tenant-labels", limits.labels().tenants(), 0, Integer.MAX_VALUE);
    }

    /** The Go pickers' log level overrides {@code -v}; their "debug" is level 1, which here says no more than 0. */
    int verbosity() throws SetupException {
        if (zapLevel == null) {
            return Math.max(0, verbosity);
        }
        return switch (zapLevel.toLowerCase(Locale.ROOT)) {
            case "info", "debug" -> 0;
            case "warn", "error", "panic" -> Logging.WARNINGS_ONLY;
            default -> {
                if (!zapLevel.matches("\\d{1,3}")) {
                    throw SetupException.usage(
                            "--zap-log-level must be debug, info, error or a number, got " + zapLevel);
                }
                yield Integer.parseInt(zapLevel);
            }
        };
    }

    List<String> notices() {
        List<String> notices = new ArrayList<>(IgnoredFlags.notices(command));
        notices.addAll(scheduling.notices());
        if (kubernetes.namesUnusedLease()) {
            notices.add("the Lease's flags have no effect without --ha-enable-leader-election");
        }
        if (serving.httpPort == null && (engineTls.lendsKey() || connector.addsToLegs())) {
            notices.add(
                    "--lend-engine-key, --ec-connector and --enable-p2p-pull have no effect without --http-port: behind a gateway, give them to the sidecar");
        }
        if (connector.name != null && !connector.name.equals("sglang") && serving.httpPort == null) {
            notices.add(
                    "--kv-connector has no effect without --http-port: behind a gateway, the sidecar runs the legs");
        }
        return notices;
    }
}
