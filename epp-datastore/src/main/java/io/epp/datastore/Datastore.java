package io.epp.datastore;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The one writer of pool membership and endpoint state. Plugins are never given it, so they can only read. */
public final class Datastore {
    private static final Logger LOG = LoggerFactory.getLogger(Datastore.class);

    /** Told of each change in order, after it is published, on the thread that made it. Must not block. */
    public interface Listener {
        void onAdded(Endpoint endpoint);

        void onRemoved(Endpoint endpoint);
    }

    /** Like {@link Listener}, but told of what discovery names, which a split does not change. */
    public interface PortListener {
        void onPortsChanged(List<Port> added, List<Port> removed);
    }

    private final List<Listener> listeners = new CopyOnWriteArrayList<>();
    private final List<PortListener> portListeners = new CopyOnWriteArrayList<>();
    private final List<Runnable> loadWatchers = new CopyOnWriteArrayList<>();
    private final AtomicLong rankChanges = new AtomicLong();
    private final HealthJudge judge = new HealthJudge(this);
    /** By id, in discovery's order. */
    private Map<String, Port> ports = new LinkedHashMap<>();

    private volatile PoolSnapshot current = PoolSnapshot.EMPTY;

    /** Any thread. */
    public PoolSnapshot snapshot() {
        return current;
    }

    /** Registers the listener and tells it of the present members. */
    public synchronized void subscribe(Listener listener) {
        listeners.add(listener);
        current.endpoints().forEach(listener::onAdded);
    }

    /** The listener hears of no later change. */
    public synchronized void unsubscribe(Listener listener) {
        listeners.remove(listener);
    }

    /** For an owner that failed to start. No listener or watcher hears of a later change. */
    public synchronized void unsubscribeAll() {
        listeners.clear();
        portListeners.clear();
        loadWatchers.clear();
    }

    /** Runs after anything that may have made room in the pool, on whichever thread did it. It must not block. */
    public void onLoadChange(Runnable watcher) {
        loadWatchers.add(watcher);
    }

    /** A call that another thread has begun may still reach the watcher. */
    public void removeLoadWatcher(Runnable watcher) {
        loadWatchers.remove(watcher);
    }

    public void announceLoadChange() {
        loadWatchers.forEach(Runnable::run);
    }

    /** Registers the listener and tells it of the present ports. */
    public synchronized void subscribeToPorts(PortListener listener) {
        portListeners.add(listener);
        listener.onPortsChanged(List.copyOf(ports.values()), List.of());
    }

    /** The listener hears of no later change. */
    public synchronized void unsubscribeFromPorts(PortListener listener) {
        portListeners.remove(listener);
    }

    /**
     * Makes these the pool's members. One whose id, address and instance are unchanged keeps its counts, and stays
     * {@linkplain #split split} if it was.
     *
     * @param specs with distinct ids
     * @param reason why, for the log line of each arrival and departure
     */
    public void replace(List<EndpointSpec> specs, String reason) {
        replace(specs, spec -> reason, spec -> reason);
    }

    /** The same, with a reason of its own for each endpoint that joins or leaves. The functions see only discovery's specs. */
    public synchronized void replace(
            List<EndpointSpec> specs,
            Function<EndpointSpec, String> whyJoined,
            Function<EndpointSpec, String> whyLeft) {
        Map<String, Port> leaving = ports;
        ports = new LinkedHashMap<>();
        List<Port> added = new ArrayList<>();
        for (EndpointSpec spec : specs) {
            String id = spec.id();
            Port port = leaving.get(id);
            if (port != null && port.spec().isSameProcessAs(spec)) {
                leaving.remove(id);
                port.relabel(spec);
            } else {
                port = new Port(spec);
                added.add(port);
            }
            ports.put(id, port);
        }
        List<Port> removed = List.copyOf(leaving.values());
        Map<Endpoint, String> departures = new LinkedHashMap<>();
        for (Port port : removed) {
            String reason = whyLeft.apply(port.spec());
            port.endpoints().values().forEach(endpoint -> departures.put(endpoint, reason));
        }
        publish(departures, port -> whyJoined.apply(port.spec()));
        if (!added.isEmpty() || !removed.isEmpty()) {
            portListeners.forEach(listener -> listener.onPortsChanged(List.copyOf(added), removed));
        }
    }

    /**
     * Gives each of these ports one endpoint per engine label, all in one new snapshot. Fewer than two labels
     * make a port whole again. A port that has left is ignored.
     */
    public synchronized void split(Map<Port, Set<Integer>> engines) {
        engines.forEach(Port::setEngines);
        publish(new LinkedHashMap<>(), Port::arrangement);
    }

    /** Publishes a page's values. The times are on the picker's {@link Clock}. */
    public void report(Endpoint endpoint, EngineMetrics metrics, long askedAt, long freshUntil) {
        endpoint.report(metrics, askedAt, freshUntil);
        announceLoadChange();
    }

    /** Publishes the ranks that a page shows for a port that is not split. A page that shows none changes nothing. */
    public void reportRanks(Endpoint endpoint, Set<Integer> ranks) {
        if (!ranks.isEmpty() && !ranks.equals(endpoint.globalRanks())) {
            endpoint.setGlobalRanks(ranks);
            rankChanges.incrementAndGet();
        }
    }

    /** Grows when an endpoint's {@link Endpoint#globalRanks()} change without a new snapshot. Any thread. */
    public long rankChanges() {
        return rankChanges.get();
    }

    /** The endpoint's turn has passed without a scrape, so the requests that have ended by now will not be on its next page. */
    public void noteSkippedScrape(Endpoint endpoint) {
        endpoint.onScrapeSkipped();
    }

    /** Moves the time at which the last page goes stale. Only the thread that reports may call it. */
    public void keepFresh(Endpoint endpoint, long freshUntil) {
        endpoint.keepFresh(freshUntil);
    }

    /** What the other replicas have in flight there; negative if none is heard from. */
    public void reportPeerRequests(Endpoint endpoint, int count) {
        endpoint.setReplicaRequests(count);
    }

    public void requestStarted(Endpoint endpoint) {
        endpoint.addInFlight(1);
    }

    public void noteScrape(Endpoint endpoint, ScrapeNote note) {
        endpoint.setScrapeNote(note);
    }

    public void notePick(Endpoint endpoint, long now) {
        endpoint.health().onRequest(now);
    }

    /** For a request that was sent just now. */
    public void noteOutcome(Endpoint endpoint, Health.Outcome outcome, long now) {
        noteOutcome(endpoint, outcome, now, now);
    }

    public void noteOutcome(Endpoint endpoint, Health.Outcome outcome, long sentAt, long now) {
        judge.onOutcome(endpoint, outcome, sentAt, now);
    }

    /** The request that the endpoint last failed has failed on a sound one too. */
    public void excuseLastError(Endpoint endpoint) {
        endpoint.health().excuseLastError();
    }

    /** The endpoint has answered in a way that shows nothing of its health. */
    public void noteNoOutcome(Endpoint endpoint, long sentAt, long now) {
        endpoint.health().onProbeWasted(sentAt, now);
    }

    public void noteFirstOutput(Endpoint endpoint, long sentAt, long now) {
        judge.onFirstOutput(endpoint, sentAt, now);
    }

    /** The endpoint has streamed a token. It takes no lock. */
    public void noteToken(Endpoint endpoint, long now) {
        endpoint.vitals().onToken(now);
    }

    /**
     * Publishes the signs of life on the page that was just {@linkplain #report reported}.
     *
     * @param tokens the sum of the engine's token counters; NaN if it has none that moves with each step
     */
    public void noteVitals(Endpoint endpoint, double tokens, boolean isAsleep, long now) {
        judge.onPage(endpoint, tokens, isAsleep, now);
    }

    public void noteNoPage(Endpoint endpoint, Vitals.Reach reach, long now) {
        judge.onNoPage(endpoint, reach, now);
    }

    public void requestEnded(Endpoint endpoint) {
        endpoint.addInFlight(-1);
        announceLoadChange();
    }

    /** Rearranges every port, adds the endpoints that this ends to {@code departures}, and announces the result. */
    private void publish(Map<Endpoint, String> departures, Function<Port, String> whyNew) {
        Map<Endpoint, String> arrivals = new LinkedHashMap<>();
        Function<EndpointSpec, Endpoint> newEndpoint = inFreeSlotsOf(current);
        List<Endpoint> members = new ArrayList<>();
        for (Port port : ports.values()) {
            Map<Integer, Endpoint> before = port.endpoints();
            port.arrange(ports::containsKey, newEndpoint);
            Map<Integer, Endpoint> after = port.endpoints();
            members.addAll(after.values());
            if (!after.equals(before)) {
                String reason = before.isEmpty() ? whyNew.apply(port) : port.arrangement();
                onlyIn(before, after).forEach(endpoint -> departures.put(endpoint, reason));
                onlyIn(after, before).forEach(endpoint -> arrivals.put(endpoint, reason));
            }
        }
        current = new PoolSnapshot(members);
        departures.keySet().forEach(Endpoint::markLeft);
        announceLoadChange();
        departures.forEach((endpoint, reason) -> {
            LOG.info("endpoint {} left: {}", endpoint, reason);
            listeners.forEach(listener -> listener.onRemoved(endpoint));
        });
        arrivals.forEach((endpoint, reason) -> {
            LOG.info("endpoint {} joined: {}", endpoint, reason);
            listeners.forEach(listener -> listener.onAdded(endpoint));
        });
    }

    /** A slot is not reused by the change that frees it. */
    private static Function<EndpointSpec, Endpoint> inFreeSlotsOf(PoolSnapshot pool) {
        BitSet taken = new BitSet();
        pool.endpoints().forEach(endpoint -> taken.set(endpoint.slot()));
        return spec -> {
            int slot = taken.nextClearBit(0);
            taken.set(slot);
            return new Endpoint(spec, slot);
        };
    }

    private static Stream<Endpoint> onlyIn(Map<Integer, Endpoint> these, Map<Integer, Endpoint> others) {
        return these.entrySet().stream()
                .filter(entry -> !entry.getValue().equals(others.get(entry.getKey())))
                .map(Map.Entry::getValue);
    }
}
