package io.epp.scheduling.plugins.profile;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Decider;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.Placement.Split;
import io.epp.scheduling.api.ProfileHandler;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.Trait;
import java.util.List;
import java.util.Set;
import java.util.function.Function;

/** Picks a decode endpoint and, if its decider agrees, a prefill endpoint. {@link SplitHandlers} makes them. */
record SplitHandler(
        String decodeProfile,
        String prefillProfile,
        Decider decider,
        WhenNoPrefill whenNoPrefill,
        boolean onlyWithRoles,
        int port)
        implements ProfileHandler {

    enum WhenNoPrefill {
        DECODE_ALONE,
        REFUSE
    }

    @Override
    public Set<Trait> traits() {
        return Set.of(Trait.SPLITS_REQUESTS);
    }

    @Override
    public Placement handle(Cycle cycle, Function<String, List<Endpoint>> runProfile) {
        List<Endpoint> pool = cycle.pool().endpoints();
        List<Endpoint> decode = runProfile.apply(decodeProfile);
        if (decode.isEmpty() && pool.stream().noneMatch(Roles::decodes)) {
            throw new Refusal(
                    Refusal.Kind.UNAVAILABLE,
                    "none of the pool's " + pool.size() + " ready endpoints has a role that decodes");
        }
        if (decode.isEmpty()
                || !cycle.request().generates()
                || (onlyWithRoles && !cycle.pool().hasRoles())) {
            return new Placement(decode, Split.NOT_ASKED, null, port);
        }
        if (!decider.shouldSplit(cycle, decode.get(0))) {
            return new Placement(decode, Split.DECODE_ONLY, null, port);
        }
        List<Endpoint> prefill = runProfile.apply(prefillProfile);
        boolean needsPrefill = cycle.request().handling().splitObstacle() == null;
        if (prefill.isEmpty() && whenNoPrefill == WhenNoPrefill.REFUSE && needsPrefill) {
            throw new Refusal(Refusal.Kind.UNAVAILABLE, "the request must be split, but no prefill endpoint is ready");
        }
        if (prefill.isEmpty()) {
            return new Placement(decode, Split.NO_PREFILL_ENDPOINT, null, port);
        }
        // If one endpoint was picked for both stages, it runs the request whole.
        return prefill.get(0).equals(decode.get(0))
                ? new Placement(decode, Split.DECODE_ONLY, null, port)
                : new Placement(decode, Split.PREFILL_DECODE, prefill.get(0), port);
    }
}
