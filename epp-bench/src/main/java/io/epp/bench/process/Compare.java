package io.epp.bench.process;

import io.epp.server.log.Logging;
import io.epp.sim.workload.MooncakeTrace;
import io.epp.sim.workload.TraceException;
import io.epp.sim.workload.WorkloadRequest;
import java.io.IOException;
import java.math.BigDecimal;
import java.math.MathContext;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Measures pickers in turn, and prints one table. */
@Command(
        name = "epp-bench/compare",
        mixinStandardHelpOptions = true,
        sortOptions = false,
        showDefaultValues = true,
        description = "Measures pickers in turn, under the same load. Without --picker: epp and the floor.")
public final class Compare implements Callable<Integer> {
    private static final int ENDPOINTS = 100;

    enum Part {
        START,
        CHAT,
        AGENTIC,
        PEAK,
        STREAMS,
        QUIET
    }

    @Option(
            names = "--picker",
            paramLabel = "NAME=COMMAND",
            description =
                    "A shell command, to which the Go pickers' flags are added. The names epp, floor and netty-floor need none. The first one's peak sets the rate at which latency is compared.")
    private List<String> pickers = new ArrayList<>();

    @Option(names = "--parts", split = ",", description = "Of ${COMPLETION-CANDIDATES}. QUIET is for epp only.")
    private Set<Part> parts = EnumSet.allOf(Part.class);

    @Option(
            names = "--envoy",
            paramLabel = "NAME=FILE",
            description =
                    "Also measures that picker behind the envoy on PATH, with a config that listens on 127.0.0.1:8080 and dials 127.0.0.1:9002. May be repeated.")
    private List<String> envoys = new ArrayList<>();

    @Option(names = "--trace", paramLabel = "FILE", description = "A Mooncake trace, as a further workload.")
    private @Nullable Path trace;

    @Option(names = "--seconds", description = "How long each figure is measured.")
    private int seconds = 20;

    @Option(names = "--warm-up", description = "Seconds of mixed load first.")
    private int warmUp = 60;

    @Option(names = "--scrape-interval", description = "For every picker.")
    private String scrapeInterval = "1s";

    @Option(names = "--tls", arity = "1", description = "On the ext-proc port.")
    private boolean tls = true;

    private final Map<String, Map<String, Double>> figures = new LinkedHashMap<>();
    private double latencyRate;

    public static void main(String[] arguments) {
        Logging.configure(Logging.WARNINGS_ONLY);
        System.exit(new CommandLine(new Compare())
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setExecutionExceptionHandler((e, command, parsed) -> {
                    command.getErr().println("compare: " + e.getMessage());
                    return 1;
                })
                .execute(arguments));
    }

    @Override
    public Integer call() throws IOException, InterruptedException, TraceException {
        List<WorkloadRequest> requests = trace == null ? List.of() : MooncakeTrace.read(trace, 10_000);
        Path folder = Files.createTempDirectory("epp-compare");
        System.err.println("The pickers' logs are in " + folder);
        Map<String, String> commands = new LinkedHashMap<>();
        for (String picker : pickers.isEmpty() ? List.of("epp", "floor") : pickers) {
            String[] both = picker.split("=", 2);
            commands.put(both[0], both.length == 2 ? both[1] : builtIn(picker));
        }
        // Or the first picker would be charged with this process's own slow start.
        try (var engines = new Engines(ENDPOINTS, false);
                var floor = new PickerProcess(builtIn("floor"), engines, tls, List.of(), folder.resolve("floor.log"))) {
            new Trial(floor, engines, Duration.ZERO, (figure, value) -> {}).warmUp(Duration.ofSeconds(10));
        }
        for (var picker : commands.entrySet()) {
            measure(picker.getKey(), picker.getValue(), requests, folder.resolve(picker.getKey() + ".log"));
        }
        String ours = commands.get("epp");
        if (ours != null && parts.contains(Part.QUIET)) {
            measureDefaultScraping(ours, folder.resolve("epp-idle.log"));
        }
        print(commands.keySet());
        return 0;
    }

    private static String builtIn(String name) {
        String command = System.getProperty("compare." + name);
        if (command == null) {
            throw new IllegalArgumentException(
                    "--picker " + name + " needs a command, as in " + name + "=/path/to/program");
        }
        return command;
    }

    private void measure(String name, String command, List<WorkloadRequest> requests, Path log)
            throws IOException, InterruptedException {
        var flags = List.of("--refresh-metrics-interval=" + scrapeInterval, "--metrics-staleness-threshold=10s");
        try (var engines = new Engines(ENDPOINTS, false);
                var picker = new PickerProcess(command, engines, tls, flags, log)) {
            Trial trial = trialOf(name, picker, engines);
            if (parts.contains(Part.START)) {
                trial.start();
            }
            trial.warmUp(Duration.ofSeconds(warmUp));

            if (parts.contains(Part.CHAT)) {
                trial.chat();
            }
            if (parts.contains(Part.AGENTIC)) {
                trial.agentic();
            }
            if (!requests.isEmpty()) {
                trial.trace(requests);
            }
            for (String given : envoys) {
                if (given.startsWith(name + "=")) {
                    Path config = Path.of(given.substring(name.length() + 1));
                    try (var envoy = new EnvoyProcess(config, log.resolveSibling(name + "-envoy.log"))) {
                        trial.behind(envoy, String.valueOf(config.getFileName()), Duration.ofSeconds(warmUp / 2));
                    }
                }
            }
            trial.idle("Idle");
            if (parts.contains(Part.PEAK)) {
                double peak = trial.peak();
                latencyRate = latencyRate == 0 ? peak / 2 : latencyRate;
                trial.latencyAt(latencyRate);
            }
            trial.highestMemory();
        }
        if (parts.contains(Part.STREAMS)) {
            // In a new process, or the heap that the other workloads left would hide any growth.
            try (var engines = new Engines(ENDPOINTS, false);
                    var picker = new PickerProcess(
                            command, engines, tls, flags, log.resolveSibling(name + "-streams.log"))) {
                Trial trial = trialOf(name, picker, engines);
                trial.openStreams(500);
                trial.openStreams(5_000);
            }
        }
    }

    private void measureDefaultScraping(String command, Path log) throws IOException, InterruptedException {
        for (boolean idle : List.of(false, true)) {
            try (var engines = new Engines(ENDPOINTS, idle);
                    var picker = new PickerProcess(command, engines, tls, List.of(), log)) {
                Thread.sleep(1000L * warmUp / 4);
                trialOf("epp", picker, engines).idle("Default scraping of " + (idle ? "idle" : "busy") + " engines");
            }
        }
    }

    private Trial trialOf(String name, PickerProcess picker, Engines engines) {
        return new Trial(picker, engines, Duration.ofSeconds(seconds), (figure, value) -> {
            System.err.println(name + ": " + figure + " = " + rounded(value));
            if (!value.isNaN()) {
                figures.computeIfAbsent(figure, first -> new HashMap<>()).put(name, value);
            }
        });
    }

    private void print(Set<String> names) {
        System.out.println("| Measure | " + String.join(" | ", names) + " |\n|---|" + "---|".repeat(names.size()));
        figures.forEach((figure, values) -> System.out.println(names.stream()
                .map(name -> rounded(values.getOrDefault(name, Double.NaN)))
                .collect(Collectors.joining(" | ", "| " + figure + " | ", " |"))));
    }

    private static String rounded(double value) {
        return Double.isNaN(value) ? "" : new BigDecimal(value, new MathContext(3)).toPlainString();
    }
}
