package io.epp.server.cli.sim;

import io.epp.datastore.support.Findings;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.datastore.support.YamlReader;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.server.cli.support.FlagGroups;
import io.epp.server.cli.support.Flags;
import io.epp.server.cli.support.ProgressLine;
import io.epp.server.pool.PluginJars;
import io.epp.server.support.SetupException;
import io.epp.sim.engine.EngineModel;
import io.epp.sim.replay.Comparison;
import io.epp.sim.replay.Contender;
import io.epp.sim.replay.HtmlReport;
import io.epp.sim.replay.Scenario;
import io.epp.sim.replay.Tables;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;
import tools.jackson.databind.json.JsonMapper;

/** {@code epp replay}. */
@Command(name = "replay", description = "Compares routing policies on simulated engines, in virtual time.")
public final class ReplayCommand implements Callable<Integer>, FlagGroups {
    private static final int MAX_ENGINES = 1024;
    private static final Duration USUAL_TPOT = Duration.ofMillis(50);
    private static final int MIN_SECONDS_AT_CAPACITY = 60;

    @Option(
            names = "--config-file",
            paramLabel = "FILE",
            description = "An EndpointPickerConfig to compare; may be repeated.")
    private List<Path> configFiles = new ArrayList<>();

    @Option(
            names = "--policy",
            split = ",",
            paramLabel = "NAME",
            description =
                    "default, slo, gate, precise, round-robin, least-requests, go-default, llm-d-guide, sglang, dynamo or lmetric. Default: all but slo, gate and precise, or with a config, default and go-default.")
    private List<String> policies = new ArrayList<>();

    @Option(names = "--engines", split = ",", paramLabel = "N", description = "Pool sizes. Default: 8.")
    private List<Integer> poolSizes = List.of(8);

    @Option(
            names = "--rate",
            paramLabel = "R",
            description =
                    "Requests a second for each engine at which to compare latencies. Default: 90%% of the best baseline's capacity.")
    private @Nullable Double rate;

    @Option(names = "--slo-ttft", paramLabel = "DURATION", description = "Default: 5s for a trace, else 2s.")
    private @Nullable Duration ttftLimit;

    @Option(names = "--slo-tpot", paramLabel = "DURATION", description = "Default: 50ms.")
    private @Nullable Duration tpotLimit;

    @Option(names = "--slow-engines", paramLabel = "N", description = "How many of the engines are slow. Default: 0.")
    private int slowEngines;

    @Option(names = "--slowdown", paramLabel = "F", description = "They take this many times as long. Default: 2.")
    private @Nullable Double slowdown;

    @Option(
            names = "--prefill-engines",
            paramLabel = "N",
            description = "How many have the role prefill; the rest then decode. Default: 0.")
    private int prefillEngines;

    @Option(
            names = "--replicas",
            paramLabel = "N",
            description = "Active pickers, which get requests at random. Default: 1.")
    private int replicas = 1;

    @Option(names = "--shared-state", description = "They share load and placements, as with --state-url.")
    private boolean sharedState;

    @Option(
            names = "--lag",
            paramLabel = "DURATION",
            description = "Of KV events and shared state. Default: 5ms with several replicas, else 0.")
    private @Nullable Duration lag;

    @Option(
            names = "--scrape-interval",
            paramLabel = "DURATION",
            description = "Default, or 0: as the picker paces itself for vLLM, and 50ms for the other routers.")
    private Duration scrapeInterval = Duration.ZERO;

    @Option(names = "--json", description = "Print JSON instead of tables.")
    private boolean json;

    @Option(names = "--report", paramLabel = "FILE", description = "Also write an HTML page with latency against load.")
    private @Nullable Path report;

    private final WorkloadOptions workloads = new WorkloadOptions();

    private final EngineOptions engine = new EngineOptions();

    @Option(
            names = "--plugin-dir",
            paramLabel = "DIR",
            description = "Holds jars of further plugin types, for --config-file.")
    private @Nullable Path pluginDir;

    @Spec
    @SuppressWarnings("NullAway.Init")
    private CommandSpec spec;

    @Override
    public void addGroupsTo(CommandSpec command) {
        FlagGroups.add(command, "Workload", workloads);
        FlagGroups.add(command, "Engines", engine);
    }

    @Override
    public Integer call() throws SetupException {

        validate();
        List<Contender> contenders = contenders();
        EngineModel model = engine.model();
        PrintWriter out = spec.commandLine().getOut();
        List<Comparison> comparisons = new ArrayList<>();
        List<WorkloadOptions.Choice> sources =
                workloads.sources(model, spec.commandLine().getErr());
        for (WorkloadOptions.Choice source : sources) {
            for (int engines : poolSizes) {
                String step = "[" + (comparisons.size() + 1) + "/" + sources.size() * poolSizes.size() + "] ";
                Comparison comparison = compare(source, engines, model, contenders, step);
                comparisons.add(comparison);
                warnIfShort(comparison);
                if (!json) {
                    out.println(Tables.text(comparison) + Tables.enginesNeeded(comparison, source.recordedRate()));
                }
            }
        }
        out.print(json ? toJson(comparisons) : Tables.closing(comparisons));
        out.flush();
        if (report != null) {
            write(report, HtmlReport.of(comparisons));
        }
        return 0;
    }

    private void warnIfShort(Comparison comparison) {
        if (comparison.secondsAtCapacity() < MIN_SECONDS_AT_CAPACITY) {
            spec.commandLine()
                    .getErr()
                    .printf(
                            "epp: %s has too few requests to find a capacity: at the highest, they all arrive within %.0f s, "
                                    + "so the capacities are overstated; use more requests or fewer engines%n",
                            comparison.workload(), Math.ceil(comparison.secondsAtCapacity()));
        }
    }

    private void validate() throws SetupException {
        for (int engines : poolSizes) {
            Flags.requireRange("--engines", engines, 1, MAX_ENGINES);
        }
        Flags.requireRange(
                "--slo-tpot, in ms,",
                Objects.requireNonNullElse(tpotLimit, USUAL_TPOT).toMillis(),
                1,
                Integer.MAX_VALUE);
        if (ttftLimit != null) {
            Flags.requireRange("--slo-ttft, in ms,", ttftLimit.toMillis(), 1, Integer.MAX_VALUE);
        }
        Flags.requireRange("--slow-engines", slowEngines, 0, Collections.min(poolSizes));
        Flags.requireRange("--prefill-engines", prefillEngines, 0, Collections.min(poolSizes) - 1L);
        if (slowdown != null && (slowEngines == 0 || !(slowdown >= 1 && slowdown <= 1000))) {
            throw SetupException.usage("--slowdown must be from 1 to 1000, and needs --slow-engines");
        }
        Flags.requireRange("--replicas", replicas, 1, 64);
        if (sharedState && replicas == 1) {
            throw SetupException.usage("--shared-state needs --replicas of 2 or more");
        }
        if (rate != null) {
            LoadCommand.requireRate(rate);
        }
        // Found now, rather than after a run of many minutes.
        Path folder = report == null ? null : report.toAbsolutePath().getParent();
        if (report != null && (Files.isDirectory(report) || folder == null || !Files.isWritable(folder))) {
            throw SetupException.usage("--report: cannot write " + report + "; name a file in a folder that exists");
        }
    }

    private List<Contender> contenders() throws SetupException {
        List<Contender> contenders = new ArrayList<>();
        List<PluginType<?>> types = PluginJars.typesOf(pluginDir);
        for (Path file : configFiles) {
            try {
                String text = YamlReader.textOf(file);
                new ConfigLoader(1, types.toArray(PluginType<?>[]::new))
                        .load(file.toString(), text)
                        .warnings()
                        .forEach(spec.commandLine().getErr()::println);
                contenders.add(
                        new Contender(file.toString(), text, false, types, ttftLimit != null || tpotLimit != null));
            } catch (InvalidDocumentException e) {
                throw SetupException.usage(String.valueOf(e.getMessage()));
            }
        }
        Map<String, Contender> named = new LinkedHashMap<>();
        Contender.NAMED.forEach(contender -> named.put(contender.name(), contender));
        List<String> usual = configFiles.isEmpty() ? List.copyOf(named.keySet()) : List.of("default", "go-default");
        List.of(Contender.SLO, Contender.GATE, Contender.PRECISE)
                .forEach(contender -> named.put(contender.name(), contender));
        for (String name : policies.isEmpty() ? usual : policies) {
            Contender contender = named.get(name);
            if (contender == null) {
                throw SetupException.usage("--policy: " + Findings.unknown("policy", name, named.keySet()));
            }
            contenders.add(contender);
        }
        return contenders;
    }

    private Comparison compare(
            WorkloadOptions.Choice source, int engines, EngineModel model, List<Contender> contenders, String step)
            throws SetupException {
        var slo = new Scenario.Slo(
                Objects.requireNonNullElse(ttftLimit, source.usualTtftLimit()).toMillis(),
                Objects.requireNonNullElse(tpotLimit, USUAL_TPOT).toMillis());
        try (var progress = new ProgressLine(spec.commandLine().getErr())) {
            var pickers = new Scenario.Replicas(
                    replicas,
                    sharedState,
                    Objects.requireNonNullElse(lag, Duration.ofMillis(replicas > 1 ? 5 : 0)),
                    scrapeInterval);
            var scenario = new Scenario(
                    source.forEngines().apply(engines).withoutTargets(ttftLimit != null, tpotLimit != null),
                    engines,
                    model,
                    slo,
                    workloads.seed,
                    pickers,
                    new Scenario.Fleet(slowEngines, Objects.requireNonNullElse(slowdown, 2.0), prefillEngines));
            return Comparison.of(scenario, contenders, rate, report != null, run -> progress.show(step + run));
        } catch (IllegalArgumentException e) {
            throw SetupException.usage(String.valueOf(e.getMessage()));
        }
    }

    private static String toJson(List<Comparison> comparisons) {
        var document =
                JsonMapper.shared().createObjectNode().put("simulated", true).putPOJO("comparisons", comparisons);
        return JsonMapper.shared().writerWithDefaultPrettyPrinter().writeValueAsString(document) + "\n";
    }

    private static void write(Path file, String page) throws SetupException {
        try {
            Files.writeString(file, page);
        } catch (IOException e) {
            throw SetupException.failure("--report: cannot write " + file + ": " + e.getMessage());
        }
    }
}
