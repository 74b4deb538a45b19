package io.epp.scheduling.plugins;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Filter;
import java.util.List;
import java.util.function.Predicate;

/** What several filters share. */
final class Filters {
    private Filters() {}

    static List<Endpoint> keeping(List<Endpoint> candidates, Predicate<Endpoint> test, boolean allIfNone) {
        List<Endpoint> kept = candidates.stream().filter(test).toList();
        return kept.isEmpty() && allIfNone ? candidates : kept;
    }

    static Filter by(Predicate<Endpoint> test) {
        return (cycle, candidates) -> keeping(candidates, test, false);
    }
}
