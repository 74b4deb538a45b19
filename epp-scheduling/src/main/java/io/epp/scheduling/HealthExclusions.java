package io.epp.scheduling;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.Health;
import io.epp.scheduling.health.Candidates;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Explains which endpoints a profile never saw, because it ran on only one tier of health. */
final class HealthExclusions {
    private static final String RULE = "health";

    /** The endpoints that were left out for one reason. */
    private static final class Group {
        final List<EndpointSpec> first = new ArrayList<>();
        int count;

        void add(Endpoint endpoint) {
            if (count++ < Explainer.SHOWN) {
                first.add(endpoint.spec());
            }
        }
    }

    private HealthExclusions() {}

    /** Returns what the choice dropped, followed by those of its endpoints that are not in the tier. A healthy pool costs no work. */
    static List<Explanation.Dropped> after(
            Constraints.Choice choice, Candidates candidates, List<Endpoint> tier, long now) {
        if (tier.size() == choice.endpoints().size()) {
            return choice.dropped();
        }
        BitSet inTier = slotsOf(tier);
        BitSet sound = slotsOf(candidates.sound());
        Map<String, Group> groups = new LinkedHashMap<>();
        for (Endpoint endpoint : choice.endpoints()) {
            if (!inTier.get(endpoint.slot())) {
                String reason = reasonFor(endpoint, sound.get(endpoint.slot()), candidates.isForProbe(tier), now);
                groups.computeIfAbsent(reason, first -> new Group()).add(endpoint);
            }
        }
        List<Explanation.Dropped> dropped = new ArrayList<>(choice.dropped());
        groups.forEach((reason, group) -> dropped.add(new Explanation.Dropped(RULE, reason, group.count, group.first)));
        return dropped;
    }

    private static String reasonFor(Endpoint endpoint, boolean isSound, boolean isProbe, long now) {
        Health.Cause cause = endpoint.health().cause(now);
        if (cause != null) {
            return cause.wording();
        }
        if (!isSound) {
            return "the same request has just failed there";
        }
        return isProbe
                ? "it is healthy, and this request was needed to probe a failing endpoint"
                : "it is healthy, but did not pass the profile's filters";
    }

    private static BitSet slotsOf(List<Endpoint> endpoints) {
        var slots = new BitSet();
        endpoints.forEach(endpoint -> slots.set(endpoint.slot()));
        return slots;
    }
}
