package io.epp.scheduling.admission;

import io.epp.datastore.Endpoint;
import io.epp.datastore.support.Tally;
import io.epp.scheduling.api.Request;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Ends running requests of negative priority for those that wait above them, a few at a time. Call under the scheduler's lock. */
public final class Evictions {
    private static final long LONGEST_CLOSE = Duration.ofSeconds(10).toNanos();

    /** A page that is asked for this long after a request has ended shows the room that it left. */
    private static final long ENGINE_DELAY = Duration.ofMillis(250).toNanos();

    private static final long LONGEST_SETTLING = Duration.ofMillis(2500).toNanos();

    /** Whether an evicted request ended in time. */
    public enum Result {
        CONFIRMED,
        TIMED_OUT
    }

    private final Tally<Result> results = new Tally<>(Result.class);

    /** Each running request that may be evicted, oldest first, and where it was sent. */
    private final Map<Ticket, Endpoint> running = new LinkedHashMap<>();

    private final Set<Ticket> closing = new HashSet<>();
    private List<Endpoint> relieved = List.of();
    private long changedAt;

    Evictions() {}

    /** Any thread. */
    public Tally<Result> results() {
        return results;
    }

    void onRunning(Ticket ticket, Endpoint endpoint) {
        ticket.priority = ticket.request.priority();
        ticket.request = Request.OPAQUE;
        running.put(ticket, endpoint);
    }

    void onEnded(Ticket ticket, long now) {
        running.remove(ticket);
        if (closing.remove(ticket)) {
            results.add(Result.CONFIRMED);
            changedAt = now;
        }
    }

    boolean hasVictims() {
        return !running.isEmpty();
    }

    /**
     * Whether the last round has shown its effect, so that the saturation can be trusted again.
     *
     * @param goesByPages whether the saturation comes from the engines' metrics, which lag
     */
    boolean hasSettled(boolean goesByPages, long now) {
        if (!closing.isEmpty() && now - changedAt >= LONGEST_CLOSE) {
            closing.forEach(ticket -> results.add(Result.TIMED_OUT));
            closing.clear();
        }
        return closing.isEmpty()
                && (!goesByPages
                        || now - changedAt >= LONGEST_SETTLING
                        || relieved.stream().allMatch(endpoint -> endpoint.scrapedAt() - changedAt >= ENGINE_DELAY));
    }

    /** Ends up to that many on those endpoints: the lowest priority first, and then the newest, which has lost the least. */
    void evict(int count, int belowPriority, Set<Endpoint> among, long now) {
        List<Ticket> newestFirst = new ArrayList<>(running.keySet());
        Collections.reverse(newestFirst);
        List<Ticket> victims = newestFirst.stream()
                .filter(ticket -> ticket.priority < belowPriority && among.contains(running.get(ticket)))
                .sorted(Comparator.comparingInt(ticket -> ticket.priority))
                .limit(count)
                .toList();
        if (!victims.isEmpty()) {
            relieved = victims.stream().map(running::remove).toList();
            closing.addAll(victims);
            changedAt = now;
            victims.forEach(victim -> victim.observer.onEvicted());
        }
    }
}
