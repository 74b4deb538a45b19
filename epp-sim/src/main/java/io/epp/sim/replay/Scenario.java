package io.epp.sim.replay;

import io.epp.datastore.EndpointSpec;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.Request;
import io.epp.sim.engine.EngineModel;
import io.epp.sim.workload.Workload;
import io.epp.sim.workload.WorkloadRequest;
import java.time.Duration;
import java.util.List;
import java.util.Map;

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
     * @param scrapeInterval zero for each router's default
     */
    public record Replicas(int count, boolean shareState, Duration lag, Duration scrapeInterval) {
        public static final Replicas ONE = new Replicas(1, false, Duration.ZERO, Duration.ZERO);
    }

    /**
     * How the engines differ.
     *
     * @param slowEngines how many, from the last, take {@code slowdown} times as long for everything
     * @param prefillEngines how many, from the first, have the role prefill. If there are any, the rest have the role decode
     */
    public record Fleet(int slowEngines, double slowdown, int prefillEngines) {
        public static final Fleet UNIFORM = new Fleet(0, 1, 0);
    }

    final Workload workload;
    final Fleet fleet;
    final Replicas replicas;
    final List<Request> requests;
    final int engines;
    final EngineModel model;
    final Slo slo;
    final long seed;

    public Scenario(Workload workload, int engines, EngineModel model, Slo slo, long seed) {
        this(workload, engines, model, slo, seed, Replicas.ONE);
    }

    public Scenario(Workload workload, int engines, EngineModel model, Slo slo, long seed, Replicas replicas) {
        this(workload, engines, model, slo, seed, replicas, Fleet.UNIFORM);
    }

    /** Refuses, with {@link IllegalArgumentException}, a request that no engine could hold. */
    public Scenario(
            Workload workload, int engines, EngineModel model, Slo slo, long seed, Replicas replicas, Fleet fleet) {
        if (fleet.slowEngines() > engines || fleet.prefillEngines() >= engines) {
            throw new IllegalArgumentException(
                    "of " + engines + " engines, at most all can be slow, and at least one must decode");
        }
        this.fleet = fleet;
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
                .map(request -> new Request(
                        "model",
                        "",
                        request.prompt().toPrompt(),
                        request.streamed(),
                        true,
                        0,
                        request.priority(),
                        Map.of()))
                .toList();
    }

    /** The request's own targets, or else the SLO's limits. */
    Latency targetsOf(int index) {
        WorkloadRequest request = workload.requests().get(index);
        return new Latency(
                (double) (request.ttftTargetMillis() > 0 ? request.ttftTargetMillis() : slo.ttftMillis()) / 1000,
                (double) (request.tpotTargetMillis() > 0 ? request.tpotTargetMillis() : slo.tpotMillis()) / 1000);
    }

    EngineModel modelOf(int engine) {
        return engine < engines - fleet.slowEngines() ? model : model.slowedBy(fleet.slowdown());
    }

    Map<String, String> labelsOf(int engine) {
        return fleet.prefillEngines() == 0
                ? Map.of()
                : Map.of(EndpointSpec.ROLE_LABEL, engine < fleet.prefillEngines() ? "prefill" : "decode");
    }
}
