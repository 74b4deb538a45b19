package io.epp.sim.pod;

import io.epp.datastore.Address;
import io.epp.sim.engine.EngineModel;
import io.epp.sim.events.EventSettings;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How a {@link SimulatedPod} runs.
 *
 * @param bindAddress a literal IP address
 * @param firstPort the port of rank 0, which the other ranks follow; 0 gives each rank any free port
 * @param modelNames the names that requests may ask for; the first labels the metrics
 * @param adapters the names of LoRA adapters, which are served too but share no cached blocks
 * @param speed divides every step time
 * @param streamInterval how many tokens a streamed event carries, after the first; more costs less CPU
 * @param events null to publish no KV events
 * @param onePort whether all ranks serve on the first port, as in vLLM's internal data parallelism
 * @param scaleOut whether the render routes are served; otherwise they answer 403
 * @param apiKey the bearer token that guards the routes under {@code /v1}; null for none
 * @param excludeToolsWhenToolChoiceNone whether a chat whose {@code tool_choice} is "none" is rendered without its tools
 */
public record PodSettings(
        String bindAddress,
        int firstPort,
        int ranks,
        List<String> modelNames,
        List<String> adapters,
        EngineModel engineModel,
        double speed,
        int streamInterval,
        KvUsageName kvUsageName,
        @Nullable EventSettings events,
        KvConnector connector,
        long seed,
        boolean onePort,
        boolean scaleOut,
        @Nullable String apiKey,
        boolean excludeToolsWhenToolChoiceNone) {
    public static final String DEFAULT_MODEL_NAME = "simulated-model";

    public PodSettings {
        bindAddress = Address.canonicalIp(bindAddress);
        modelNames = List.copyOf(modelNames);
        adapters = List.copyOf(adapters);
        require(ranks >= 1 && ranks <= 1024, "ranks must be between 1 and 1024, got " + ranks);
        requireRoom("port", firstPort, onePort ? 1 : ranks);
        if (events != null) {
            requireRoom("KV events port", events.port(), ranks);
            if (events.replayPort() != null) {
                requireRoom("replay port", events.replayPort(), ranks);
            }
        }
        require(!modelNames.isEmpty() && !modelNames.contains(""), "a model name is needed, and none may be empty");
        require(
                !adapters.contains("") && adapters.stream().noneMatch(modelNames::contains),
                "an adapter needs a name that is not empty and not the model's");
        require(speed >= 1e-3 && speed <= 1e6, "speed must be between 0.001 and 1000000, got " + speed);
        require(streamInterval >= 1, "the stream interval must be at least 1, got " + streamInterval);
        require(!"".equals(apiKey), "the API key must not be empty");
    }

    int ranksPerPort() {
        return onePort ? ranks : 1;
    }

    int contextTokens() {
        return engineModel.maxRequestTokens();
    }

    List<String> servedNames() {
        return Stream.concat(modelNames.stream(), adapters.stream()).toList();
    }

    /** Starts from one 8B rank in real time on a free loopback port, streaming token by token, with NIXL. */
    public static Builder builder() {
        return new Builder();
    }

    private static void requireRoom(String name, int firstPort, int ranks) {
        int lastStart = 65536 - ranks;
        require(
                firstPort >= 0 && firstPort <= lastStart,
                "the first " + name + " must be between 0 and " + lastStart + ", got " + firstPort);
    }

    static void require(boolean holds, String otherwise) {
        if (!holds) {
            throw new IllegalArgumentException(otherwise);
        }
    }

    /** Sets the components by name. */
    public static final class Builder {
        private String bindAddress = "127.0.0.1";
        private int firstPort;
        private int ranks = 1;
        private List<String> modelNames = List.of(DEFAULT_MODEL_NAME);
        private List<String> adapters = List.of();
        private EngineModel engineModel = EngineModel.DENSE_8B;
        private double speed = 1;
        private int streamInterval = 1;
        private KvUsageName kvUsageName = KvUsageName.NEW;
        private @Nullable EventSettings events;
        private KvConnector connector = KvConnector.nixl();
        private long seed;
        private boolean onePort;
        private boolean scaleOut;
        private @Nullable String apiKey;
        private boolean excludeToolsWhenToolChoiceNone;

        private Builder() {}

        public Builder bindAddress(String bindAddress) {
            this.bindAddress = bindAddress;
            return this;
        }

        public Builder firstPort(int firstPort) {
            this.firstPort = firstPort;
            return this;
        }

        public Builder ranks(int ranks) {
            this.ranks = ranks;
            return this;
        }

        public Builder modelNames(List<String> modelNames) {
            this.modelNames = modelNames;
            return this;
        }

        public Builder adapters(List<String> adapters) {
            this.adapters = adapters;
            return this;
        }

        public Builder engineModel(EngineModel engineModel) {
            this.engineModel = engineModel;
            return this;
        }

        public Builder speed(double speed) {
            this.speed = speed;
            return this;
        }

        public Builder streamInterval(int streamInterval) {
            this.streamInterval = streamInterval;
            return this;
        }

        public Builder kvUsageName(KvUsageName kvUsageName) {
            this.kvUsageName = kvUsageName;
            return this;
        }

        public Builder events(@Nullable EventSettings events) {
            this.events = events;
            return this;
        }

        public Builder connector(KvConnector connector) {
            this.connector = connector;
            return this;
        }

        public Builder seed(long seed) {
            this.seed = seed;
            return this;
        }

        public Builder onePort(boolean onePort) {
            this.onePort = onePort;
            return this;
        }

        public Builder scaleOut(boolean scaleOut) {
            this.scaleOut = scaleOut;
            return this;
        }

        public Builder apiKey(@Nullable String apiKey) {
            this.apiKey = apiKey;
            return this;
        }

        public Builder excludeToolsWhenToolChoiceNone(boolean excludeToolsWhenToolChoiceNone) {
            this.excludeToolsWhenToolChoiceNone = excludeToolsWhenToolChoiceNone;
            return this;
        }

        public PodSettings build() {
            return new PodSettings(
                    bindAddress,
                    firstPort,
                    ranks,
                    modelNames,
                    adapters,
                    engineModel,
                    speed,
                    streamInterval,
                    kvUsageName,
                    events,
                    connector,
                    seed,
                    onePort,
                    scaleOut,
                    apiKey,
                    excludeToolsWhenToolChoiceNone);
        }
    }
}
