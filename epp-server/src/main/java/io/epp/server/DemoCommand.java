package io.epp.server;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.sim.load.ExtProcSender;
import io.epp.sim.load.LoadDriver;
import io.epp.sim.load.LoadReport;
import io.epp.sim.load.RequestResult;
import io.epp.sim.load.Sender;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import io.epp.sim.workload.DemoWorkload;
import io.epp.sim.workload.WorkloadRequest;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** {@code epp demo}. */
@Command(name = "demo", description = "Routes a workload to four simulated ranks on loopback, and prints how it went.")
final class DemoCommand implements Callable<Integer> {
    private static final String LOOPBACK = "127.0.0.1";
    private static final Duration WARM_UP_FOR = Duration.ofSeconds(5);
    private static final Duration SEND_FOR = Duration.ofSeconds(30);
    private static final Duration DRAIN_FOR = Duration.ofSeconds(20);
    private static final double MIXED_SPEED = 2;
    private static final double TRACE_SPEED = 5;

    /** Fewer, larger events leave a small machine's CPU to the picker, whose time would count as the engines'. */
    private static final int STREAM_INTERVAL = 32;

    @Option(
            names = "--trace",
            paramLabel = "FILE",
            description = "A Mooncake trace, plain or gzipped. Default: a mixed workload.")
    private @Nullable Path trace;

    @Option(
            names = "--requests",
            paramLabel = "N",
            description = "The most to send; sending also stops after 30 s. Default: 400.")
    private int requests = 400;

    @Option(
            names = "--config-file",
            paramLabel = "FILE",
            description = "An EndpointPickerConfig. Default: the built-in policy.")
    private @Nullable Path configFile;

    @Spec
    @SuppressWarnings("NullAway.Init")
    private CommandSpec spec;

    @Override
    public Integer call() throws CommandException, IOException, InterruptedException {

        List<WorkloadRequest> workload = workload();
        double speed = trace == null ? MIXED_SPEED : TRACE_SPEED;
        var settings = PodSettings.builder().ranks(2).speed(speed).streamInterval(STREAM_INTERVAL);
        try (var first = SimulatedPod.start(settings.seed(1).build());
                var second = SimulatedPod.start(settings.seed(2).build())) {
            Map<Address, String> ranks = new LinkedHashMap<>();
            for (int rank = 0; rank < 2; rank++) {
                ranks.put(first.addresses().get(rank), "pod-a rank " + rank);
            }
            for (int rank = 0; rank < 2; rank++) {
                ranks.put(second.addresses().get(rank), "pod-b rank " + rank);
            }
            List<RequestResult> results = play(workload, ranks, speed);
            spec.commandLine().getOut().print("\n" + LoadReport.format(results, ranks, speed));
            spec.commandLine().getOut().flush();
            return results.stream().allMatch(RequestResult::succeeded) ? 0 : CommandException.RUN_FAILED;
        }
    }

    private List<WorkloadRequest> workload() throws CommandException {
        ServerOptions.requireRange("--requests", requests, 1, 100_000);
        return trace == null ? DemoWorkload.generate(requests, 1) : WorkloadOptions.read(trace, requests);
    }

    private List<RequestResult> play(List<WorkloadRequest> workload, Map<Address, String> ranks, double speed)
            throws CommandException, IOException, InterruptedException {
        List<String> flags = new ArrayList<>(
                List.of("--bind-address", LOOPBACK, "--grpc-port=0", "--grpc-health-port=0", "--metrics-port=0"));
        flags.add(
                "--endpoints=" + ranks.keySet().stream().map(Address::toString).collect(Collectors.joining(",")));
        if (configFile != null) {
            flags.add("--config-file=" + configFile);
        }
        PrintWriter out = spec.commandLine().getOut();
        try (var picker = new PickerServer(
                        ServerOptions.of(flags.toArray(String[]::new)), Clock.SYSTEM, new SplittableRandom());
                Sender gateway = ExtProcSender.tlsWithoutValidation(new Address(LOOPBACK, picker.grpcPort()));
                var progress = new ProgressLine(spec.commandLine().getErr())) {
            out.printf("Engines:  2 simulated pods of 2 ranks, at %.0f times real speed%n", speed);
            out.printf(
                    "Picker:   ext-proc at %s:%d, metrics at http://%1$s:%d/metrics%n",
                    LOOPBACK, picker.grpcPort(), picker.metricsPort());
            out.printf(
                    "Workload: %s%n",
                    trace == null ? "conversations, shared system prompts, short repeats and unique prompts" : trace);
            // Loading classes takes a second or two, which would count as the first requests' waiting.
            var warmUp = new LoadDriver.Settings(PodSettings.DEFAULT_MODEL_NAME, speed, WARM_UP_FOR, WARM_UP_FOR);
            LoadDriver.play(DemoWorkload.generate(20, 0), gateway, warmUp, now -> {});
            return LoadDriver.play(
                    workload,
                    gateway,
                    new LoadDriver.Settings(PodSettings.DEFAULT_MODEL_NAME, speed, SEND_FOR, DRAIN_FOR),
                    now -> progress.show(now.toString()));
        }
    }
}
