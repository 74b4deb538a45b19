package io.epp.sim.replay;

import io.epp.scheduling.api.Request;
import io.epp.sim.engine.EngineModel;
import io.epp.sim.workload.Workload;
import io.epp.sim.workload.WorkloadRequest;
import java.time.Duration;
import java.util.List;

/** Everything about a replay but the policy and the rate. Immutable, so runs on several threads share it. */
public final class Scenario {
    /** A request is served well if it meets both limits; a rate is within capacity if nine in ten are. */
    public record Slo(long ttftMillis, long tpotMillis) {
        static final double TARGET = 0.9;
    }

    /**
     * Active pickers, among which requests are spread at random.
     *
     * @param shareState as through {@code --state-url}
     * @param lag of KV events and of shared state
     */
    public record Replicas(int count, boolean shareState, Duration lag) {
        public static final Replicas ONE = new Replicas(1, false, Duration.ZERO);
    }

    final Workload workload;
    final Replicas replicas;
    final List<Request> requests;
    final int engines;
    final EngineModel model;
    final Slo slo;
    final long seed;

    public Scenario(Workload workload, int engines, EngineModel model, Slo slo, long seed) {
        this(workload, engines, model, slo, seed, Replicas.ONE);
    }

    /** Refuses, with {@link IllegalArgumentException}, a request that no engine could hold. */
    public Scenario(Workload workload, int engines, EngineModel model, Slo slo, long seed, Replicas replicas) {
        for (WorkloadRequest request : workload.requests()) {
            long tokens = (long) request.inputTokens() + request.outputTokens();
            if (tokens > model.maxRequestTokens()) {
                throw new IllegalArgumentException(workload.name() + " has a request of " + tokens
                        + " tokens, and an engine holds at most " + model.maxRequestTokens());
            }
        }
        this.workload = workload;
        this.engines = engines;
        this.model = model;
        this.slo = slo;
        this.seed = seed;
        this.replicas = replicas;
        requests = workload.requests().stream()
                .map(request -> new Request("model", "", request.prompt().toPrompt(), request.streamed()))
                .toList();
    }
}
