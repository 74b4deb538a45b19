package io.epp.scheduling.plugins.support;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.Trait;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;

/** What several filters share. */
public final class Filters {
    private Filters() {}

    public static List<Endpoint> keeping(List<Endpoint> candidates, Predicate<Endpoint> test, boolean allIfNone) {
        List<Endpoint> kept = candidates.stream().filter(test).toList();
        return kept.isEmpty() && allIfNone ? candidates : kept;
    }

    /** A filter that tests only labels. Labels change only with the snapshot, so it reuses its answer for the same list. */
    public static Filter byLabels(Predicate<Endpoint> test) {
        return new Filter() {
            private List<Endpoint> given = List.of();
            private List<Endpoint> kept = List.of();

            @Override
            @SuppressWarnings("ReferenceEquality")
            public List<Endpoint> filter(Cycle cycle, List<Endpoint> candidates) {
                if (candidates != given || candidates != cycle.pool().endpoints()) {
                    given = candidates;
                    kept = keeping(candidates, test, false);
                }
                return kept;
            }
        };
    }

    /** The same filter, which also declares that trait. */
    public static Filter declaring(Trait trait, Filter filter) {
        return new Filter() {
            @Override
            public List<Endpoint> filter(Cycle cycle, List<Endpoint> candidates) {
                return filter.filter(cycle, candidates);
            }

            @Override
            public Set<Trait> traits() {
                return Set.of(trait);
            }
        };
    }
}
