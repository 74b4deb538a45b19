package io.epp.scheduling.plugins.tenant;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.RequestObserver;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.Usage;
import org.jspecify.annotations.Nullable;

/**
 * Charges a tenant for a request's prompt when it is picked for, so that a burst counts at once, and settles by the engine's
 * counts when it ends. A request that is tried again is charged once.
 */
public abstract class Meter implements LeaseObserver, RequestObserver {
    /** The cost that a cycle has been charged and not yet settled, and when. */
    private static final class Charge {
        double cost;
        long at;
    }

    private final Cycle.Key<Charge> charge = new Cycle.Key<>(cycle -> new Charge());

    abstract double costOf(long inputTokens, long outputTokens);

    /** Adds to what the cycle's tenant has used. A correction may be negative. */
    abstract void add(Cycle cycle, double cost, long now);

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        if (cycle.decodesOn(endpoint) && cycle.request().handling().runsModel()) {
            Charge own = cycle.get(charge);
            own.cost = costOf(cycle.request().prompt().tokens(), 0);
            own.at = cycle.now();
            add(cycle, own.cost, own.at);
        }
    }

    @Override
    public void onFinished(RequestSummary summary, @Nullable Cycle cycle) {
        if (cycle != null && cycle.request().handling().runsModel()) {
            Usage used = summary.tokensUsed(cycle.answer());
            Charge own = cycle.get(charge);
            add(cycle, costOf(used.promptTokens(), used.completionTokens()) - own.cost, summary.endedAt());
            own.cost = 0;
        }
    }

    /** A pick that ends without a summary has been given up for another. */
    @Override
    public void onEnd(Cycle cycle, Endpoint endpoint) {
        Charge own = cycle.get(charge);
        if (cycle.decodesOn(endpoint) && own.cost != 0) {
            add(cycle, -own.cost, own.at);
            own.cost = 0;
        }
    }
}
