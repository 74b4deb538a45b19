package io.epp.server.cli.sim;

import io.epp.datastore.Address;
import io.epp.server.cli.support.Signals;
import io.epp.server.log.Logging;
import io.epp.server.support.SetupException;
import io.epp.sim.events.EventEncoding;
import io.epp.sim.events.EventSettings;
import io.epp.sim.pod.Fault;
import io.epp.sim.pod.KvConnector;
import io.epp.sim.pod.KvUsageName;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code epp engine}. */
@Command(name = "engine", description = "Runs one simulated vLLM pod.")
public final class EngineCommand implements Callable<Integer> {
    @Option(names = "--bind-address", paramLabel = "IP", description = "Default: 127.0.0.1.")
    private String bindAddress = "127.0.0.1";

    @Option(names = "--port", paramLabel = "PORT", description = "Of rank 0; the others follow it. Default: 8000.")
    private int port = 8000;

    @Option(names = "--ranks", paramLabel = "N", description = "Data-parallel ranks. Default: 1.")
    private int ranks = 1;

    @Option(
            names = "--one-port",
            description = "Serve all ranks on --port; X-data-parallel-rank chooses one. Default: a port for each rank.")
    private boolean onePort;

    @Option(names = "--enable-scale-out", description = "Serve the render routes, which otherwise answer 403.")
    private boolean scaleOut;

    @Option(
            names = "--encoder",
            description = "Offer the embeddings of a request's media in its answer, for --ec-connector=ec-nixl.")
    private boolean isEncoder;

    @Option(names = "--api-key", paramLabel = "KEY", description = "Require this bearer token on the routes under /v1.")
    private @Nullable String apiKey;

    @Option(
            names = "--exclude-tools-when-tool-choice-none",
            description = "Render a chat without its tools if its tool_choice is none.")
    private boolean excludeTools;

    @Option(
            names = "--served-model-name",
            split = ",",
            paramLabel = "NAME",
            description = "The models that requests may name. Default: " + PodSettings.DEFAULT_MODEL_NAME + ".")
    private List<String> modelNames = List.of(PodSettings.DEFAULT_MODEL_NAME);

    @Option(names = "--adapters", split = ",", paramLabel = "NAME", description = "LoRA adapters to serve as well.")
    private List<String> adapters = List.of();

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

    @Option(
            names = "--kv-events-port",
            paramLabel = "PORT",
            description = "Publish KV events on this port for rank 0; the others follow it. 0 finds free ports.")
    private @Nullable Integer eventPort;

    @Option(
            names = "--kv-events-connect",
            paramLabel = "IP:PORT",
            description =
                    "Publish by connecting to a subscriber instead. As in vLLM, each rank adds its number to the port.")
    private @Nullable String subscriber;

    @Option(
            names = "--kv-events-replay-port",
            paramLabel = "PORT",
            description = "Serve missed batches on this port for rank 0. Default: no replay.")
    private @Nullable Integer replayPort;

    @Option(
            names = "--kv-events-topic",
            paramLabel = "TEXT",
            description = "Default: empty, or kv@IP:PORT@MODEL when connecting.")
    private @Nullable String topic;

    @Option(
            names = "--kv-events-encoding",
            paramLabel = "WHICH",
            description = "map (default), or array as vLLM sent up to v0.23.")
    private @Nullable EventEncoding encoding;

    @Option(
            names = "--fault",
            paramLabel = "NAME",
            description = "Start broken: server-error, error-event, cut-stream, reset, paused, frozen, asleep, busy,"
                    + " refusing or metrics-hang. POST /sim/fault changes it. Default: none.")
    private String faultName = Fault.NONE.label();

    @Option(
            names = "--fault-duration",
            paramLabel = "DURATION",
            description = "Heal from --fault after this time, such as 30s. Default: never.")
    private @Nullable Duration faultDuration;

    @Option(names = "--seed", paramLabel = "N", description = "For the noise in step times. Default: 0.")
    private long seed;

    @Override
    public Integer call() throws SetupException, InterruptedException {
        try {
            Fault fault = Fault.named(faultName);
            if (fault == Fault.NONE && faultDuration != null) {
                throw SetupException.usage("--fault-duration needs --fault");
            }
            EventSettings events = events();
            var settings = new PodSettings(
                    bindAddress,
                    port,
                    ranks,
                    modelNames,
                    adapters,
                    engine.model(),
                    speed,
                    streamInterval,
                    kvUsageName,
                    events,
                    KvConnector.nixl(),
                    seed,
                    onePort,
                    scaleOut,
                    apiKey,
                    excludeTools);
            Logging.configure(0);
            SimulatedPod pod = SimulatedPod.start(settings);
            pod.setFault(fault, faultDuration);
            if (isEncoder) {
                pod.actAsEncoder();
            }
            Logger log = LoggerFactory.getLogger(EngineCommand.class);
            log.info("serving {} at {}", modelNames, pod.addresses());
            if (events != null) {
                log.info(
                        "rank 0 publishes KV events {}, with {}",
                        subscriber != null
                                ? "to " + subscriber
                                : "on port " + pod.events().port(),
                        replayPort != null ? "replay on port " + pod.events().replayPort() : "no replay");
            }
            return Signals.runUntilSignalled(pod);
        } catch (IllegalArgumentException e) {
            throw SetupException.usage(String.valueOf(e.getMessage()));
        } catch (IOException e) {
            throw SetupException.failure(e.getMessage() + "; change that port or --bind-address");
        }
    }

    private @Nullable EventSettings events() throws SetupException {
        EventSettings events;
        if (eventPort != null && subscriber != null) {
            throw SetupException.usage("give --kv-events-port or --kv-events-connect, not both");
        } else if (eventPort != null) {
            events = EventSettings.bind(eventPort);
        } else if (subscriber != null) {
            events = EventSettings.connect(Address.parse(subscriber.replaceFirst("^tcp://", "")));
        } else if (replayPort != null || topic != null || encoding != null) {
            throw SetupException.usage("the other --kv-events flags need --kv-events-port or --kv-events-connect");
        } else {
            return null;
        }
        return events.withReplay(replayPort)
                .withTopic(topic)
                .withEncoding(Objects.requireNonNullElse(encoding, events.encoding()));
    }
}
