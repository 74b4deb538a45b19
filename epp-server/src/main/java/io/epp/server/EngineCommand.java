package io.epp.server;

import io.epp.server.log.Logging;
import io.epp.sim.pod.KvUsageName;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Callable;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code epp engine}. */
@Command(name = "engine", description = "Runs one simulated vLLM pod, with a port for each rank.")
final class EngineCommand implements Callable<Integer> {
    @Option(names = "--bind-address", paramLabel = "IP", description = "Default: 127.0.0.1.")
    private String bindAddress = "127.0.0.1";

    @Option(names = "--port", paramLabel = "PORT", description = "Of rank 0; the others follow it. Default: 8000.")
    private int port = 8000;

    @Option(names = "--ranks", paramLabel = "N", description = "Data-parallel ranks. Default: 1.")
    private int ranks = 1;

    @Option(
            names = "--served-model-name",
            split = ",",
            paramLabel = "NAME",
            description = "The models that requests may name. Default: " + PodSettings.DEFAULT_MODEL_NAME + ".")
    private List<String> modelNames = List.of(PodSettings.DEFAULT_MODEL_NAME);

    @Mixin
    private EngineOptions engine = new EngineOptions();

    @Option(names = "--speed", paramLabel = "FACTOR", description = "How many times faster than real time. Default: 1.")
    private double speed = 1;

    @Option(
            names = "--stream-interval",
            paramLabel = "TOKENS",
            description = "Tokens in each streamed event after the first. Default: 1.")
    private int streamInterval = 1;

    @Option(
            names = "--kv-usage-name",
            paramLabel = "WHICH",
            description = "The KV usage gauge to export: new (default), old, both or none.")
    private KvUsageName kvUsageName = KvUsageName.NEW;

    @Option(names = "--seed", paramLabel = "N", description = "For the noise in step times. Default: 0.")
    private long seed;

    @Override
    public Integer call() throws CommandException, InterruptedException {
        Logging.configure(0);
        try {
            SimulatedPod pod = SimulatedPod.start(new PodSettings(
                    bindAddress, port, ranks, modelNames, engine.model(), speed, streamInterval, kvUsageName, seed));
            LoggerFactory.getLogger(EngineCommand.class).info("serving {} at {}", modelNames, pod.addresses());
            return Main.runUntilSignalled(pod);
        } catch (IllegalArgumentException e) {
            throw CommandException.usage(String.valueOf(e.getMessage()));
        } catch (IOException e) {
            throw CommandException.failure(e.getMessage() + "; change --port or --bind-address");
        }
    }
}
