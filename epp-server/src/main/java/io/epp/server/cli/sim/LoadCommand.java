package io.epp.server.cli.sim;

import io.epp.datastore.Address;
import io.epp.server.cli.support.FlagGroups;
import io.epp.server.cli.support.Flags;
import io.epp.server.cli.support.ProgressLine;
import io.epp.server.support.SetupException;
import io.epp.sim.load.HttpSender;
import io.epp.sim.load.LoadDriver;
import io.epp.sim.load.LoadReport;
import io.epp.sim.load.RequestResult;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.workload.WorkloadRequest;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** {@code epp load}. */
@Command(name = "load", description = "Sends one of the replay's workloads to a live gateway on this machine.")
public final class LoadCommand implements Callable<Integer>, FlagGroups {
    private static final Duration SEND_FOR = Duration.ofHours(1);
    private static final Duration DRAIN_FOR = Duration.ofMinutes(5);

    @Option(names = "--port", paramLabel = "PORT", description = "The gateway's, on 127.0.0.1. Default: 8080.")
    private int port = 8080;

    @Option(names = "--engines", paramLabel = "N", description = "How many ranks are behind it. Default: 8.")
    private int engines = 8;

    @Option(names = "--rate", paramLabel = "R", required = true, description = "Requests a second for each engine.")
    private double rate;

    @Option(names = "--speed", paramLabel = "FACTOR", description = "The engines' own --speed. Default: 1.")
    private double speed = 1;

    private final WorkloadOptions workloads = new WorkloadOptions();

    private final EngineOptions engine = new EngineOptions();

    @Spec
    @SuppressWarnings("NullAway.Init")
    private CommandSpec spec;

    static void requireRate(double rate) throws SetupException {
        if (!(rate >= 0.001 && rate <= 10_000)) {
            throw SetupException.usage("--rate must be between 0.001 and 10000, got " + rate);
        }
    }

    @Override
    public void addGroupsTo(CommandSpec command) {
        FlagGroups.add(command, "Workload", workloads);
        FlagGroups.add(
                command, "Engines, for sizing the agent workload and skipping a trace's longest requests", engine);
    }

    @Override
    public Integer call() throws SetupException, InterruptedException {

        requireRate(rate);
        Flags.requireRange("--engines", engines, 1, 1024);
        List<WorkloadOptions.Choice> sources =
                workloads.sources(engine.model(), spec.commandLine().getErr());
        if (sources.size() != 1) {
            throw SetupException.usage("give one --workload or one --trace");
        }
        List<RequestResult> results;
        try (var gateway = new HttpSender(new Address("127.0.0.1", port));
                var progress = new ProgressLine(spec.commandLine().getErr())) {
            List<WorkloadRequest> requests =
                    sources.get(0).forEngines().apply(engines).at(rate * engines);
            results = LoadDriver.play(
                    requests,
                    gateway,
                    new LoadDriver.Settings(PodSettings.DEFAULT_MODEL_NAME, speed, SEND_FOR, DRAIN_FOR),
                    now -> progress.show(now.toString()));
        } catch (IllegalArgumentException e) {
            throw SetupException.usage(String.valueOf(e.getMessage()));
        }
        // As in a replay, the first fifth only warms the caches; its failures still count.
        List<RequestResult> counted = IntStream.range(0, results.size())
                .filter(i -> i >= results.size() / 5 || !results.get(i).succeeded())
                .mapToObj(results::get)
                .toList();
        spec.commandLine().getOut().print(LoadReport.format(counted, Map.of(), speed));
        spec.commandLine().getOut().flush();
        return results.stream().allMatch(RequestResult::succeeded) ? 0 : SetupException.RUN_FAILED;
    }
}
