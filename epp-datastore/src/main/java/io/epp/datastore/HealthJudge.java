package io.epp.datastore;

import io.epp.datastore.Health.Cause;
import io.epp.datastore.Health.Outcome;
import io.epp.datastore.Health.State;
import java.util.function.Function;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Turns outcomes and scrapes into each endpoint's {@link Health}, and logs the changes. Any thread may call. */
final class HealthJudge {
    private static final Logger LOG = LoggerFactory.getLogger(HealthJudge.class);

    /** In a large pool, this many siblings stand for the rest. */
    private static final int SIBLINGS = 15;

    private final Datastore datastore;

    HealthJudge(Datastore datastore) {
        this.datastore = datastore;
    }

    void onOutcome(Endpoint endpoint, Outcome seen, long sentAt, long now) {
        Health health = endpoint.health();
        Outcome outcome = withPort(seen, endpoint.vitals().reach());
        change(endpoint, now, () -> {
            switch (outcome) {
                case ANSWERED -> health.onAnswered(sentAt);
                case SERVER_ERROR -> onError(endpoint, Cause.SERVER_ERRORS, now);
                case ERROR_EVENT -> onError(endpoint, Cause.ERROR_EVENTS, now);
                case BROKEN_OFF -> onError(endpoint, Cause.CUT_STREAMS, now);
                case CUT_SHORT ->
                    // With no sibling to compare with, every cut is taken to be a client's.
                    health.onCutShort(
                            siblingsShare(endpoint, other -> other.cuts, 1), endpoint.inFlight(), sentAt, now);
                case UNREACHABLE -> health.cutOff(Cause.UNREACHABLE, now);
                case STALLED -> health.cutOff(Cause.NO_PROGRESS, now);
                case BUSY -> health.onBusy(now);
            }
        });
    }

    /** A gateway answers 503 for an engine that it cannot reach, so a metrics port that is down gives that another meaning. */
    private static Outcome withPort(Outcome seen, Vitals.Reach reach) {
        if (reach == Vitals.Reach.REFUSED && (seen == Outcome.BUSY || seen == Outcome.BROKEN_OFF)) {
            return Outcome.UNREACHABLE;
        }
        return reach.isDown() && seen == Outcome.BUSY ? Outcome.SERVER_ERROR : seen;
    }

    private void onError(Endpoint endpoint, Cause cause, long now) {
        endpoint.health().onError(cause, siblingsShare(endpoint, other -> other.errors, 0), now);
    }

    void onFirstOutput(Endpoint endpoint, long sentAt, long now) {
        change(endpoint, now, () -> endpoint.health().onFirstOutput(sentAt));
    }

    void onPage(Endpoint endpoint, double tokens, boolean isAsleep, long now) {
        boolean isBack = endpoint.vitals().reach().isDown();
        boolean moved = endpoint.vitals().onPage(tokens, endpoint.lastMetrics().kvUsage(), now);
        change(endpoint, now, () -> endpoint.health().onPage(isAsleep, moved, isBack, now));
    }

    void onNoPage(Endpoint endpoint, Vitals.Reach reach, long now) {
        endpoint.vitals().onNoPage(reach);
        change(endpoint, now, () -> endpoint.health().onNoPage(now));
    }

    /** The median among the endpoints of the same role that are not failing, so that a second broken one hides nothing. */
    private double siblingsShare(Endpoint endpoint, Function<Health, FailureScore> score, double ifNone) {
        String role = roleOf(endpoint);
        double[] shares = datastore.snapshot().endpoints().stream()
                .filter(other -> !other.equals(endpoint)
                        && !other.health().isFailing()
                        && roleOf(other).equals(role))
                .mapToDouble(other -> score.apply(other.health()).share())
                .filter(share -> !Double.isNaN(share))
                .limit(SIBLINGS)
                .sorted()
                .toArray();
        return shares.length == 0 ? ifNone : shares[(shares.length - 1) / 2];
    }

    private static String roleOf(Endpoint endpoint) {
        return endpoint.spec().labels().getOrDefault(EndpointSpec.ROLE_LABEL, "");
    }

    private static void change(Endpoint endpoint, long now, Runnable step) {
        State before = endpoint.health().state(now);
        step.run();
        State after = endpoint.health().state(now);
        Cause cause = endpoint.health().cause(now);
        if (after == before || after == State.BUSY || (after == State.OK && before == State.BUSY)) {
            return;
        }
        if (cause == null) {
            LOG.info("endpoint {} answers again", endpoint);
        } else if (after == State.RECOVERING) {
            LOG.info("endpoint {} seems to be back, and is being probed", endpoint);
        } else {
            LOG.warn(
                    "endpoint {} now gets {}: {}",
                    endpoint,
                    after == State.ASLEEP ? "no work" : "only probes",
                    cause.wording());
        }
    }
}
