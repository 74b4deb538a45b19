package io.epp.scheduling.plugins.latency;

import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.EndpointState;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.LatencyPredictor;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestObserver;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.Usage;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Learns each endpoint's speed from its answers, and predicts a request's times from that. docs/tasks/latency.md has the method. */
public final class SpeedProducer implements LatencyPredictor, LeaseObserver, RequestObserver {

    public static final PluginType<Parameters> TYPE = new PluginType<>(DEFAULT, Parameters.class, SpeedProducer::new);

    /** At this length of context, a token's attention costs as much as the rest of it. */
    private static final double ATTENTION_TOKENS = 32_768;

    /** A shorter answer says little of its tokens' mean time, or of how many an event holds. */
    private static final int LEAST_TOKENS = 8;

    private static final int SAMPLES_TO_TRUST = 8;

    record Parameters(@Nullable String prefixMatchInfoProducerName) {}

    /** All that outlives a reload. */
    private static final class Learnt {
        final PoolSpeed pool = new PoolSpeed();
        final EndpointState<EngineSpeed> engines = new EndpointState<>();
        final OnlineFit ttft = new OnlineFit(1.5, 1, 1, 0, 0);
        final OnlineFit tpot = new OnlineFit(1, 1, 0, 0);
        int samples;

        /** How many answers in a row have ended with nothing seen of their bodies. */
        int unseen;

        /** How many streamed answers in a row were shown only up to their first token. */
        int partial;
    }

    /** One request's flights, and the features from which its times were predicted. */
    private static final class Trip {
        final List<Flight> flights = new ArrayList<>(1);
        double[] ttftFeatures = {};
        double[] tpotFeatures = {};
    }

    private final PrefixProducer prefixes;
    private final Learnt learnt;
    private final Cycle.Key<Trip> trip = new Cycle.Key<>(cycle -> new Trip());
    private final Cycle.Key<Latency> targets = new Cycle.Key<>(cycle -> Latency.targetsOf(cycle.request()));

    private SpeedProducer(Parameters parameters, PluginContext context) {
        prefixes = context.prefixes(parameters.prefixMatchInfoProducerName());
        learnt = context.keep("learnt", Learnt::new);
    }

    static SpeedProducer of(PluginContext context) {
        return context.require(context.firstOf(DEFAULT).orElse(DEFAULT), SpeedProducer.class);
    }

    /** Leaves out the endpoints that it knows nothing of. Call it under the scheduler's lock. */
    public Map<Endpoint, Speed> speedsOf(PoolSnapshot pool, long now) {
        Map<Endpoint, Speed> speeds = new HashMap<>();
        for (Endpoint endpoint : pool.endpoints()) {
            EngineSpeed engine = learnt.engines.get(endpoint);
            if (engine != null) {
                speeds.put(endpoint, engine.speed(now));
            }
        }
        return speeds;
    }

    EngineSpeed engineOf(Endpoint endpoint) {
        return learnt.engines.getOrCreate(endpoint, () -> new EngineSpeed(learnt.pool));
    }

    AnswerLengths lengths() {
        return learnt.pool.lengths;
    }

    Latency targetsOf(Cycle cycle) {
        return cycle.get(targets);
    }

    /** Whether enough answers have been seen for the predictions to rest on more than the first guesses. */
    boolean isTrained() {
        return learnt.samples >= SAMPLES_TO_TRUST;
    }

    /** Whether the gateway hides the answers, so that nothing can be learnt. */
    boolean isBlind() {
        return Math.max(learnt.unseen, learnt.partial) >= SAMPLES_TO_TRUST;
    }

    /** The request's prefill there, in tokens weighted by the context that each attends to. */
    double workOn(Cycle cycle, Endpoint endpoint) {
        double tokens = cycle.request().prompt().tokens();
        double cached = prefixes.match(cycle).matchedTokens(endpoint);
        return Math.max(1, tokens - cached) * (1 + (tokens + cached) / 2 / ATTENTION_TOKENS);
    }

    @Override
    public Latency predict(Cycle cycle, Endpoint prefill, Endpoint decode) {
        if (!isFollowed(cycle.request())) {
            return Latency.NONE;
        }
        Latency streamed = predictStreamed(cycle, prefill, decode);
        return cycle.request().streaming() ? streamed : new Latency(wholeSeconds(cycle, streamed), streamed.tpot());
    }

    Latency predictStreamed(Cycle cycle, Endpoint prefill, Endpoint decode) {
        return new Latency(
                learnt.ttft.predict(ttftFeatures(cycle, prefill, decode)),
                learnt.tpot.predict(tpotFeatures(cycle, decode)));
    }

    /** The time to the end of an answer of the usual length. */
    double wholeSeconds(Cycle cycle, Latency streamed) {
        int limit = cycle.request().generates() ? cycle.request().maxOutputTokens() : 1;
        return streamed.ttft()
                + streamed.tpot() * (Math.min(lengths().mean(), limit > 0 ? limit : Double.MAX_VALUE) - 1);
    }

    private double[] ttftFeatures(Cycle cycle, Endpoint prefill, Endpoint decode) {
        EngineSpeed engine = engineOf(prefill);
        long now = cycle.now();
        double rate = engine.rate(now);
        double gap = engineOf(decode).gap();
        double waiting = prefill.peekMetrics(now).waiting();
        double uncached =
                cycle.request().prompt().tokens() - prefixes.match(cycle).matchedTokens(prefill);
        return new double[] {
            gap, engine.backlog(now), rate * workOn(cycle, prefill), rate * uncached, gap * (waiting > 0 ? waiting : 0)
        };
    }

    private double[] tpotFeatures(Cycle cycle, Endpoint decode) {
        EngineSpeed engine = engineOf(decode);
        double gap = engine.gap();
        double stalled = Math.min(0.8, engine.prefillShare(cycle.now()));
        return new double[] {
            gap,
            gap * stalled / (1 - stalled),
            gap / (1 + decode.load(cycle.now())),
            gap * cycle.request().prompt().tokens() / (4 * ATTENTION_TOKENS)
        };
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        if (!isFollowed(cycle.request())) {
            return;
        }
        Trip own = cycle.get(trip);
        boolean decodes = cycle.decodesOn(endpoint);
        if (decodes) {
            own.ttftFeatures = ttftFeatures(cycle, Objects.requireNonNullElse(cycle.prefill(), endpoint), endpoint);
            own.tpotFeatures = tpotFeatures(cycle, endpoint);
        }
        double work = cycle.prefillsOn(endpoint) ? workOn(cycle, endpoint) : 0;
        var flight = new Flight(
                cycle, engineOf(endpoint), decodes, work, targetsOf(cycle).tpot());
        flight.engine.add(flight);
        own.flights.add(flight);
    }

    @Override
    public void onFirstChunk(Cycle cycle, Endpoint endpoint) {
        Flight flight = flightOn(cycle, endpoint);
        if (flight != null && flight.isStreamed && cycle.answer().firstAt() != RequestSummary.NEVER) {
            flight.engine.onFirstToken(flight, cycle.answer().firstAt());
        }
    }

    @Override
    public void onEnd(Cycle cycle, Endpoint endpoint) {
        Flight flight = flightOn(cycle, endpoint);
        if (flight != null) {
            flight.engine.remove(flight);
            cycle.get(trip).flights.remove(flight);
        }
    }

    private static boolean isFollowed(Request request) {
        return request.handling().runsModel() && request.prompt().tokens() > 0;
    }

    private @Nullable Flight flightOn(Cycle cycle, Endpoint endpoint) {
        boolean decodes = cycle.decodesOn(endpoint);
        for (Flight flight : cycle.get(trip).flights) {
            if (flight.decodes == decodes && (decodes || flight.work > 0 == cycle.prefillsOn(endpoint))) {
                return flight;
            }
        }
        return null;
    }

    @Override
    public void onFinished(RequestSummary summary, @Nullable Cycle cycle) {
        if (cycle == null || summary.ending() != RequestSummary.Ending.COMPLETED || summary.status() >= 400) {
            return;
        }
        Flight flight = flightOn(
                cycle, summary.targets().get(summary.targets().size() - 1).endpoint());
        if (flight == null) {
            return;
        }
        boolean wasUnseen = summary.firstTokenAt() == RequestSummary.NEVER;
        learnt.unseen = wasUnseen ? Math.min(SAMPLES_TO_TRUST, learnt.unseen + 1) : 0;
        if (flight.isStreamed && !wasUnseen && cycle.answer().isPartial()) {
            learnt.partial = Math.min(SAMPLES_TO_TRUST, learnt.partial + 1);
        } else if (flight.isStreamed && summary.lastTokenAt() > summary.firstTokenAt()) {
            learnt.partial = 0;
        }
        if (wasUnseen || cycle.answer().isPartial() || !flight.hasOneSequence()) {
            return;
        }
        learnt.samples = Math.min(SAMPLES_TO_TRUST, learnt.samples + 1);
        Trip own = cycle.get(trip);
        Usage usage = summary.usage();
        int events = cycle.answer().events();
        long tokens = usage != null && usage.completionTokens() > 0
                ? usage.completionTokens()
                : flight.isStreamed ? Math.round(events * learnt.pool.tokensPerEvent()) : 0;
        if (tokens > 0) {
            lengths().add(tokens);
        }
        double firstSeconds = flight.isStreamed
                ? EngineSpeed.seconds(summary.firstTokenAt() - summary.pickedAt())
                : learnt.ttft.predict(own.ttftFeatures);
        if (flight.isStreamed) {
            learnt.ttft.learn(own.ttftFeatures, firstSeconds);
        } else {
            flight.engine.onWholeAnswer(flight, tokens, summary.lastTokenAt());
        }
        if (tokens >= LEAST_TOKENS) {
            double rest = EngineSpeed.seconds(summary.lastTokenAt() - summary.pickedAt()) - firstSeconds;
            learnt.tpot.learn(own.tpotFeatures, Math.max(0, rest) / (double) (tokens - 1));
        }
        if (flight.isStreamed
                && usage != null
                && events >= LEAST_TOKENS
                && cycle.request().handling().splitObstacle() == null) {
            learnt.pool.onStreamed(tokens, events);
        }
    }
}
