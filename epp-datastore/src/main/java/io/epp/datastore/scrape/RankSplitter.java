package io.epp.datastore.scrape;

import io.epp.datastore.Datastore;
import io.epp.datastore.Port;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Tells the datastore which engines each port has. Changes are gathered until {@link #flush()}, since each one alone
 * would rebuild the whole snapshot. Scrape loop only.
 */
final class RankSplitter {
    private record Change(Set<Integer> engines, Runnable reportPage) {}

    private final Datastore datastore;
    private final Map<Port, PortEngines> enginesByPort = new HashMap<>();
    private final Map<Port, Change> pending = new HashMap<>();

    RankSplitter(Datastore datastore) {
        this.datastore = datastore;
    }

    /** Runs {@code reportPage} after a split, so that the new endpoints need not wait an interval for metrics. */
    void onPage(Port port, Page page, long now, Runnable reportPage) {
        PortEngines known = enginesByPort.computeIfAbsent(port, unused -> new PortEngines());
        if (known.onPage(page.engines(), now) || pending.containsKey(port)) {
            pending.put(port, new Change(known.engines(), reportPage));
        }
    }

    void onFailure(Port port) {
        PortEngines known = enginesByPort.get(port);
        if (known != null) {
            known.onFailure();
        }
    }

    void forget(Port port) {
        enginesByPort.remove(port);
        pending.remove(port);
    }

    void flush() {
        if (pending.isEmpty()) {
            return;
        }
        Map<Port, Set<Integer>> engines = new HashMap<>();
        pending.forEach((port, change) -> engines.put(port, change.engines()));
        List<Change> changes = List.copyOf(pending.values());
        pending.clear();
        datastore.split(engines);
        changes.forEach(change -> change.reportPage().run());
    }
}
