package io.epp.datastore.scrape;

import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** The engines behind one port. An engine is listed from the first page that shows it until it has long been missing. */
final class PortEngines {
    /** Outlasts a glitch, yet ends the requests to a rank that was scaled away, which vLLM refuses. */
    static final Duration GRACE = Duration.ofSeconds(30);

    private final Set<Integer> engines = new HashSet<>();
    private final Map<Integer, Long> missingSince = new HashMap<>();

    /** Empty, or at least two. */
    Set<Integer> engines() {
        return Set.copyOf(engines);
    }

    /** Returns whether the engines changed. */
    boolean onPage(Set<Integer> shown, long now) {
        missingSince.keySet().removeAll(shown);
        if (engines.equals(shown) || (engines.isEmpty() && shown.size() < 2)) {
            return false;
        }
        Set<Integer> before = engines();
        for (Integer engine : before) {
            if (!shown.contains(engine)
                    && now - missingSince.computeIfAbsent(engine, unused -> now) >= GRACE.toNanos()) {
                engines.remove(engine);
            }
        }
        for (Integer engine : shown) {
            // Labels that change with every page must not grow the pool without bound.
            if (engines.size() < PageReader.MAX_RANKS) {
                engines.add(engine);
            }
        }
        if (engines.size() < 2) {
            engines.clear();
        }
        missingSince.keySet().retainAll(engines);
        return !engines.equals(before);
    }

    /** An outage says nothing of any engine, so it does not count as time missing. */
    void onFailure() {
        missingSince.clear();
    }
}
