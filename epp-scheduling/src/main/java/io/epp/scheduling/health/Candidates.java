package io.epp.scheduling.health;

import io.epp.datastore.Endpoint;
import io.epp.datastore.Health;
import io.epp.scheduling.api.Handling;
import io.epp.scheduling.api.Request;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;

/**
 * The endpoints that one request may go to, in tiers by health. A profile runs on the next tier only if its filters left
 * nothing of the last, so no part of a pool is locked out while it is the only one that can serve.
 */
public final class Candidates {
    private final List<Endpoint> overdue = new ArrayList<>();
    private final List<Endpoint> sound;
    private final List<Endpoint> passedOver = new ArrayList<>();
    private final List<Endpoint> failing = new ArrayList<>();
    private int asleep;

    /** @param failedOn where this request has just failed */
    Candidates(List<Endpoint> allowed, Request request, List<Endpoint> failedOn, long now) {
        boolean allSound = failedOn.isEmpty();
        for (Endpoint endpoint : allowed) {
            allSound &= endpoint.health().state(now) == Health.State.OK;
        }
        sound = allSound ? allowed : new ArrayList<>();
        if (!allSound) {
            allowed.forEach(endpoint -> sort(endpoint, request.handling(), failedOn.contains(endpoint), now));
        }
    }

    /** Only a generation can heal, and one that may be run again makes the safest probe. */
    private void sort(Endpoint endpoint, Handling handling, boolean failedThere, long now) {
        Health health = endpoint.health();
        Health.State state = health.state(now);
        boolean mayProbe = handling.runsModel() && !handling.needsStoredState() && !failedThere;
        if (mayProbe && health.isProbeOverdue(handling.isRepeatable(), now)) {
            overdue.add(endpoint);
        }
        boolean isSound = switch (state) {
            case OK -> !failedThere || handling.needsStoredState();
            case BUSY -> handling.needsStoredState();
            case FAILING, RECOVERING -> mayProbe && handling.isRepeatable() && health.takesRequest(now);
            case ASLEEP -> false;
        };
        if (state == Health.State.ASLEEP && handling.runsModel()) {
            asleep++;
        } else {
            (isSound ? sound : health.isFailing() ? failing : passedOver).add(endpoint);
        }
    }

    /** How many were left out because they sleep. */
    public int asleep() {
        return asleep;
    }

    public int size() {
        return sound.size() + passedOver.size() + failing.size();
    }

    public boolean hasFailing() {
        return !failing.isEmpty();
    }

    /**
     * Gives the picks of the first tier that has any.
     *
     * @param takesFailing whether a failing endpoint is better than none
     */
    public List<Endpoint> pick(UnaryOperator<List<Endpoint>> profile, boolean takesFailing) {
        List<Endpoint> picks = overdue.isEmpty() ? List.of() : profile.apply(overdue);
        for (List<Endpoint> tier : List.of(sound, passedOver, takesFailing ? failing : List.<Endpoint>of())) {
            if (picks.isEmpty() && !tier.isEmpty()) {
                picks = profile.apply(tier);
            }
        }
        return picks;
    }

    /** Whether that tier, as {@link #pick} gave it to a profile, holds only endpoints whose probes are overdue. */
    @SuppressWarnings("ReferenceEquality") // Two tiers may hold the same endpoints.
    public boolean isForProbe(List<Endpoint> tier) {
        return tier == overdue;
    }

    /** The first tier, with the endpoints that are due a probe. */
    public List<Endpoint> sound() {
        return sound;
    }
}
