package io.epp.server.cli.sim;

import com.google.errorprone.annotations.FormatMethod;
import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.server.cli.support.Flags;
import io.epp.server.cli.support.ProgressLine;
import io.epp.server.cli.support.Signals;
import io.epp.server.pool.ConfigSettings;
import io.epp.server.pool.DiscoverySettings;
import io.epp.server.pool.KvEventSettings;
import io.epp.server.pool.PoolSettings;
import io.epp.server.process.ListenSettings;
import io.epp.server.process.PickerServer;
import io.epp.server.process.ServerSettings;
import io.epp.server.support.Closer;
import io.epp.server.support.SetupException;
import io.epp.sim.engine.EngineModel;
import io.epp.sim.load.ExtProcSender;
import io.epp.sim.load.HttpSender;
import io.epp.sim.load.LoadDriver;
import io.epp.sim.load.LoadReport;
import io.epp.sim.load.RequestResult;
import io.epp.sim.load.Sender;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.workload.DemoWorkload;
import io.epp.sim.workload.WorkloadRequest;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** {@code epp demo}. */
@Command(name = "demo", description = "Routes a workload to four simulated ranks on loopback, and prints how it went.")
public final class DemoCommand implements Callable<Integer> {

    private static final Duration WARM_UP_FOR = Duration.ofSeconds(5);
    private static final Duration SEND_FOR = Duration.ofSeconds(30);
    private static final Duration DRAIN_FOR = Duration.ofSeconds(20);
    private static final double MIXED_SPEED = 2;
    private static final double TRACE_SPEED = 5;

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

    @Option(names = "--disaggregated", description = "One pod prefills and the other decodes, behind the HTTP front.")
    private boolean disaggregated;

    @Option(names = "--kv-events", description = "The pods publish KV events, and the picker routes on them.")
    private boolean kvEvents;

    @Option(names = "--once", description = "Exit after the table, as the demo does when it is not on a terminal.")
    private boolean once;

    @Option(
            names = "--http-port",
            paramLabel = "PORT",
            description = "The front's, on loopback. Default: any free one.")
    private int httpPort;

    @Spec
    @SuppressWarnings("NullAway.Init")
    private CommandSpec spec;

    @Override
    public Integer call() throws SetupException, IOException, InterruptedException {
        List<WorkloadRequest> workload = workload();
        double speed = trace == null ? MIXED_SPEED : TRACE_SPEED;
        try (var closer = new Closer()) {
            var pool = closer.own(new DemoPool(speed, disaggregated, kvEvents));
            var picker = closer.own(new PickerServer(pickerSettings(pool), Clock.SYSTEM, new SplittableRandom()));
            introduce(picker, speed);
            boolean succeeded = play(workload, pool, picker, speed);
            if (once || !ProgressLine.TERMINAL) {
                return succeeded ? 0 : SetupException.RUN_FAILED;
            }
            print(
                    "%nStill serving, until Ctrl-C. Try this; the x-epp headers of the answer name its ranks:%n%n%s%n",
                    curlLine(picker.httpPort()));
            return Signals.runUntilSignalled(closer);
        }
    }

    private List<WorkloadRequest> workload() throws SetupException {
        Flags.requireRange("--requests", requests, 1, 100_000);
        return trace == null
                ? DemoWorkload.generate(requests, 1)
                : WorkloadOptions.read(
                        trace,
                        requests,
                        EngineModel.DENSE_8B,
                        spec.commandLine().getErr());
    }

    private ServerSettings pickerSettings(DemoPool pool) throws SetupException {
        Flags.requireRange("--http-port", httpPort, 0, 65_535);
        return ServerSettings.of(
                PoolSettings.of(
                        DiscoverySettings.of(pool.endpoints),
                        ConfigSettings.ofFile(configFile),
                        KvEventSettings.onPort(pool.eventPort, DemoPool.LOOPBACK)),
                ListenSettings.onLoopback(httpPort));
    }

    private void introduce(PickerServer picker, double speed) {
        print(
                "Engines:  2 simulated pods of 2 ranks, at %.0f times real speed%s%s%n",
                speed, disaggregated ? "; pod-a prefills, pod-b decodes" : "", kvEvents ? "; with KV events" : "");
        print(
                "Picker:   HTTP at %s:%d, ext-proc at %1$s:%d, metrics at http://%1$s:%d/metrics%n",
                DemoPool.LOOPBACK, picker.httpPort(), picker.grpcPort(), picker.metricsPort());
        print("Status:   http://%s:%d/%n", DemoPool.LOOPBACK, picker.metricsPort());
        print(
                "Workload: %s%n",
                trace == null ? "conversations, shared system prompts, short repeats and unique prompts" : trace);
    }

    /** Prints the table, and says whether every request succeeded. */
    private boolean play(List<WorkloadRequest> workload, DemoPool pool, PickerServer picker, double speed)
            throws IOException, InterruptedException {
        List<RequestResult> results;
        long[] before;
        try (Sender gateway = disaggregated
                        ? new HttpSender(new Address(DemoPool.LOOPBACK, picker.httpPort()))
                        : ExtProcSender.tlsWithoutValidation(new Address(DemoPool.LOOPBACK, picker.grpcPort()));
                var progress = new ProgressLine(spec.commandLine().getErr())) {
            // Loading classes takes a second or two, which would count as the first requests' waiting.
            var warmUp = new LoadDriver.Settings(PodSettings.DEFAULT_MODEL_NAME, speed, WARM_UP_FOR, WARM_UP_FOR);
            LoadDriver.play(DemoWorkload.generate(20, 0), gateway, warmUp, now -> {});
            before = pool.finishedOnFirstPod();
            results = LoadDriver.play(
                    workload,
                    gateway,
                    new LoadDriver.Settings(PodSettings.DEFAULT_MODEL_NAME, speed, SEND_FOR, DRAIN_FOR),
                    now -> progress.show(now.toString()));
        }
        print("%n%s", LoadReport.format(results, pool.decoders, speed));
        if (disaggregated) {
            long[] after = pool.finishedOnFirstPod();
            print(
                    "Split:  %d were prefilled on pod-a rank 0 and %d on rank 1; the rest ran whole on pod-b%n",
                    after[0] - before[0], after[1] - before[1]);
        }
        return results.stream().allMatch(RequestResult::succeeded);
    }

    /** Only a long prompt is split. */
    private String curlLine(int port) {
        String content = disaggregated ? "'\"$(seq -s ' ' 3000)\"'" : "Hello";
        return "curl -i http://" + DemoPool.LOOPBACK + ":" + port
                + "/v1/chat/completions -H 'content-type: application/json' -d '{\"model\":\""
                + PodSettings.DEFAULT_MODEL_NAME + "\",\"messages\":[{\"role\":\"user\",\"content\":\"" + content
                + "\"}]}'";
    }

    @FormatMethod
    private void print(String format, Object... values) {
        spec.commandLine().getOut().printf(format, values).flush();
    }
}
