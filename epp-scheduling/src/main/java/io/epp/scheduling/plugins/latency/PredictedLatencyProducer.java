package io.epp.scheduling.plugins.latency;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.LatencyPredictor;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Trait;
import io.epp.scheduling.plugins.support.Require;
import java.time.Duration;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** llm-d's producer of predictions, here made in process. It turns them into each endpoint's headroom under the request's targets. */
public final class PredictedLatencyProducer implements LatencyPredictor {
    public static final String NAME = "predicted-latency-producer";

    public static final PluginType<Parameters> TYPE =
            new PluginType<>(NAME, Parameters.class, PredictedLatencyProducer::new);

    record Parameters(
            @Default("false") boolean streamingMode,
            @Default("1") double sloBufferFactor,
            @Default("true") boolean predictInProduce,
            @Default(EndpointSpec.ROLE_LABEL) String endpointRoleLabel,
            @Nullable Duration contextTTL,
            @Nullable Double samplingMean,
            @Nullable Integer maxDecodeTokenSamplesForPrediction,
            @Nullable String prefixMatchInfoProducerName) {
        Parameters {
            Require.between("sloBufferFactor", sloBufferFactor, 0.001, 1000);
        }
    }

    /** How much sooner than its target each time is predicted to be, in seconds. An absent target counts as 0. */
    record Headroom(double ttft, double tpot) {
        boolean isMet() {
            return ttft >= 0 && tpot >= 0;
        }
    }

    private final Parameters parameters;
    private final SpeedProducer speeds;

    PredictedLatencyProducer(Parameters parameters, PluginContext context) {
        this.parameters = parameters;
        speeds = SpeedProducer.of(context);
        if (parameters.contextTTL() != null
                || parameters.samplingMean() != null
                || parameters.maxDecodeTokenSamplesForPrediction() != null) {
            context.warn(
                    "contextTTL and the sampling parameters have no effect: every answer is learnt from when it ends");
        }
        if (parameters.prefixMatchInfoProducerName() != null) {
            context.warn("prefixMatchInfoProducerName has no effect here: give it to an " + LatencyPredictor.DEFAULT);
        }
    }

    /** The producer of that name, or else the config's first, or else one with the defaults. */
    public static PredictedLatencyProducer named(@Nullable String name, PluginContext context) {
        return context.require(
                name != null ? name : context.firstOf(NAME).orElse(NAME), PredictedLatencyProducer.class);
    }

    @Override
    public Set<Trait> traits() {
        return Set.of(Trait.READS_LATENCY_TARGETS);
    }

    @Override
    public Latency predict(Cycle cycle, Endpoint prefill, Endpoint decode) {
        return speeds.predict(cycle, prefill, decode);
    }

    /** It has none while it only learns, or before the first few answers. */
    public boolean hasPredictions() {
        return parameters.predictInProduce() && speeds.isTrained();
    }

    /** Without {@code streamingMode}, this is the time of the whole answer. */
    public double ttftOn(Cycle cycle, Endpoint endpoint) {
        Latency streamed = speeds.predictStreamed(cycle, endpoint, endpoint);
        return parameters.streamingMode() || onlyPrefills(endpoint)
                ? streamed.ttft()
                : speeds.wholeSeconds(cycle, streamed);
    }

    boolean hasTarget(Cycle cycle) {
        return speeds.targetsOf(cycle).hasAny();
    }

    Headroom headroomOn(Cycle cycle, Endpoint endpoint) {
        Latency targets = speeds.targetsOf(cycle).or(new Latency(0, 0));
        double ttft = targets.ttft() - ttftOn(cycle, endpoint);
        if (!parameters.streamingMode() || onlyPrefills(endpoint)) {
            return new Headroom(ttft, 0);
        }
        double strictest = targets.tpot();
        for (Flight flight : speeds.engineOf(endpoint).flights()) {
            strictest = flight.tpotTarget < strictest ? flight.tpotTarget : strictest;
        }
        return new Headroom(
                ttft,
                parameters.sloBufferFactor() * strictest
                        - speeds.predictStreamed(cycle, endpoint, endpoint).tpot());
    }

    private boolean onlyPrefills(Endpoint endpoint) {
        return "prefill".equals(endpoint.spec().labels().get(parameters.endpointRoleLabel()));
    }
}
