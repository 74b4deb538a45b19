package io.epp.scheduling.plugins.session;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.EndpointState;
import io.epp.scheduling.api.Fairness;
import io.epp.scheduling.api.Gate;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.RequestObserver;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.SaturationDetector;
import io.epp.scheduling.api.Scorer;
import io.epp.scheduling.plugins.support.Require;
import io.epp.scheduling.plugins.support.Scores;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * llm-d's gate for named sessions. An admitted session always goes, and stays on its pod. A paused one waits until it fits its own pod,
 * and a new one until it fits any. It holds them itself, so as a detector it never saturates and as a fairness policy it has one queue.
 */
public final class ThunderAgent implements Scorer, Gate, Fairness, SaturationDetector, LeaseObserver, RequestObserver {
    public static final PluginType<Parameters> TYPE =
            new PluginType<>("thunder-agent", Parameters.class, ThunderAgent::new);

    /** The last five are the names in llm-d's sample config, which win where they are given. */
    record Parameters(
            @Default("1") double usableCapacityRatio,
            @Default("4194304") long fallbackCapacityTokens,
            @Default("30s") Duration idleGracePeriod,
            @Default("5m") Duration forceAdmitTimeout,
            @Nullable Double utilThreshold,
            @Nullable Long capacityTokens,
            @Nullable Double idleLeaseSeconds,
            @Nullable Long headWaitStarvationMs,
            @Default("3600") double evictionTtlSeconds) {
        Parameters {
            usableCapacityRatio = Objects.requireNonNullElse(utilThreshold, usableCapacityRatio);
            fallbackCapacityTokens = Objects.requireNonNullElse(capacityTokens, fallbackCapacityTokens);
            idleGracePeriod =
                    idleLeaseSeconds == null ? idleGracePeriod : Duration.ofMillis((long) (1000 * idleLeaseSeconds));
            forceAdmitTimeout =
                    headWaitStarvationMs == null ? forceAdmitTimeout : Duration.ofMillis(headWaitStarvationMs);
            Require.between("usableCapacityRatio", usableCapacityRatio, 0.01, 100);
            Require.atLeast("fallbackCapacityTokens", (double) fallbackCapacityTokens, 1);
            Require.between("idleGracePeriod, in s,", (double) idleGracePeriod.toSeconds(), 0, 1e6);
            Require.between("forceAdmitTimeout, in s,", (double) forceAdmitTimeout.toSeconds(), 0, 1e6);
        }
    }

    /** A paused session is looked at this often, however many new ones wait before it. */
    private static final Duration PAUSED_REVIEW = Duration.ofMillis(500);

    private final Parameters parameters;
    private final SessionStateProducer sessions;
    private final Residents residents;
    private final Line newcomers = new Line();
    private final EndpointState<long[]> pausedLastHeldAt = new EndpointState<>();

    private ThunderAgent(Parameters parameters, PluginContext context) {
        this.parameters = parameters;
        sessions = new SessionStateProducer(
                new SessionStateProducer.Parameters(parameters.evictionTtlSeconds(), null), context);
        residents = context.keep("residents", Residents::new);
    }

    /** A session's own pod scores 1. For any other request, the pods score by their room. */
    @Override
    public void score(Cycle cycle, List<Endpoint> candidates, double[] scores) {
        Session session = sessions.sessionOf(cycle);
        if (session != null && session.home != null && candidates.contains(session.home)) {
            scores[candidates.indexOf(session.home)] = 1;
        } else {
            Scores.lowestBest((same, endpoint) -> -residents.room(endpoint, capacityOf(endpoint), idleSince(cycle)))
                    .score(cycle, candidates, scores);
        }
    }

    @Override
    public Map<String, Double> input(Cycle cycle, Endpoint endpoint) {
        return Map.of("freeTokens", residents.room(endpoint, capacityOf(endpoint), idleSince(cycle)));
    }

    @Override
    public Duration hold(Cycle cycle, Placement placement) {
        Session session = sessions.sessionOf(cycle);
        Duration left = parameters.forceAdmitTimeout().minusNanos(cycle.waited().nanos());
        if (session == null || residents.has(session) || left.isNegative()) {
            return Duration.ZERO;
        }
        Endpoint pick = placement.destinations().get(0);
        int tokens = cycle.request().prompt().tokens();
        boolean isNew = session.turns == 0;
        long[] pausedAt = pausedLastHeldAt.get(pick);
        boolean mustYield = isNew
                && (newcomers.isAheadOf(cycle)
                        || (pausedAt != null && cycle.now() - pausedAt[0] < 2 * PAUSED_REVIEW.toNanos()));
        if (tokens > capacityOf(pick)
                || (!mustYield && residents.fits(tokens, pick, capacityOf(pick), idleSince(cycle)))) {
            return Duration.ZERO;
        }
        if (isNew) {
            newcomers.onHeld(cycle);
            return left;
        }
        pausedLastHeldAt.getOrCreate(pick, () -> new long[1])[0] = cycle.now();
        return PAUSED_REVIEW;
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        Session session = sessions.sessionOf(cycle);
        if (session != null && cycle.decodesOn(endpoint)) {
            residents.unseat(session);
            sessions.onPick(cycle, endpoint);
            residents.seat(session);
            residents.makeRoom(endpoint, capacityOf(endpoint), idleSince(cycle));
        }
    }

    @Override
    public void onFinished(RequestSummary summary, @Nullable Cycle cycle) {
        sessions.onFinished(summary, cycle);
    }

    @Override
    public void onEnd(Cycle cycle, Endpoint endpoint) {
        sessions.onEnd(cycle, endpoint);
        Session session = sessions.sessionOf(cycle);
        if (session != null && cycle.decodesOn(endpoint)) {
            residents.seat(session);
        }
    }

    @Override
    public double saturation(List<Endpoint> endpoints, long now, boolean reserving) {
        return 0;
    }

    @Override
    public String queueOf(String tenant) {
        return "";
    }

    @Override
    public String next(int priority, NavigableSet<String> waiting, String lastServed) {
        return waiting.first();
    }

    private double capacityOf(Endpoint endpoint) {
        double reported = endpoint.lastMetrics().cacheTokens();
        return parameters.usableCapacityRatio()
                * (reported > 0 ? reported : (double) parameters.fallbackCapacityTokens());
    }

    private long idleSince(Cycle cycle) {
        return cycle.now() - parameters.idleGracePeriod().toNanos();
    }
}
