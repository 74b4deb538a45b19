package io.epp.scheduling.admission;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.scheduling.Held;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.api.Wait;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;

/** The admitted requests that gates hold back. Call under the scheduler's lock, except for {@link #count}. */
final class HeldRequests {
    private static final long REVIEW_NANOS = Duration.ofMillis(50).toNanos();

    /** A review stops at a gate that has kept this many, or as many as there are endpoints, since each costs a whole pick. */
    private static final int MOST_KEPT = 16;

    /** Beyond those, it places at most this many whose time has come. */
    private static final int MOST_DUE = 64;

    private static final int MAX_REQUESTS = 5000;

    private final Scheduler scheduler;
    private final Datastore datastore;
    private final Clock clock;
    private final Admission.Alarm alarm;
    private final long maxBytes;
    private final Map<String, Set<Ticket>> oldestFirstByGate = new LinkedHashMap<>();
    private final AtomicInteger count = new AtomicInteger();
    private long bytes;
    private boolean isAlarmSet;
    private long reviewAt;
    private boolean stopping;

    HeldRequests(Scheduler scheduler, Datastore datastore, Clock clock, Admission.Alarm alarm, long maxBytes) {
        this.scheduler = scheduler;
        this.datastore = datastore;
        this.clock = clock;
        this.alarm = alarm;
        this.maxBytes = maxBytes;
    }

    int count() {
        return count.get();
    }

    /** Picks for the request, or holds it. Says whether it is held. */
    boolean admit(Ticket ticket) {
        long now = clock.nanos();

        boolean hasRoom = ticket.gate != null || (count() < MAX_REQUESTS && bytes + ticket.bytes <= maxBytes);
        Held held = ticket.admit(scheduler, new Wait(now - ticket.arrivedAt, ticket.wasHeld, hasRoom && !stopping));
        if (held == null || !held.gate().equals(ticket.gate)) {
            remove(ticket);
        }
        if (held == null) {
            return false;
        }
        if (ticket.gate == null) {
            ticket.gate = held.gate();
            ticket.wasHeld = true;
            oldestFirstByGate
                    .computeIfAbsent(held.gate(), first -> new LinkedHashSet<>())
                    .add(ticket);
            count.incrementAndGet();
            bytes += ticket.bytes;
        }
        ticket.dueAt = now + TimeUnit.NANOSECONDS.convert(held.longest());
        setAlarm(now);
        return true;
    }

    /** Harmless for a ticket that is not held. */
    void remove(Ticket ticket) {
        if (ticket.gate != null) {
            oldestFirstByGate.computeIfPresent(
                    ticket.gate, (gate, tickets) -> tickets.remove(ticket) && tickets.isEmpty() ? null : tickets);
            ticket.gate = null;
            count.decrementAndGet();
            bytes -= ticket.bytes;
        }
    }

    /**
     * Places the held requests again, if that is due.
     *
     * @param requeues takes a request back if flow control has closed to it meanwhile, and says whether it did
     */
    void review(Predicate<Ticket> requeues) {
        long now = clock.nanos();
        if (!isAlarmSet || now - reviewAt < 0) {
            return;
        }
        isAlarmSet = false;
        setAlarm(now);
        int mostKept = Math.min(MOST_KEPT, datastore.snapshot().endpoints().size());
        for (List<Ticket> tickets : copies()) {
            int kept = 0;
            for (Ticket ticket : tickets) {
                boolean hasTurn =
                        kept < mostKept || mostKept == 0 || (now - ticket.dueAt >= 0 && kept < mostKept + MOST_DUE);
                if (ticket.gate != null && hasTurn && !requeues.test(ticket) && admit(ticket)) {
                    kept++;
                }
            }
        }
    }

    /** From now on nothing may wait, so each gate lets its requests go or refuses them. */
    void stop() {
        stopping = true;
        copies().forEach(tickets -> tickets.forEach(this::admit));
    }

    private List<List<Ticket>> copies() {
        return oldestFirstByGate.values().stream()
                .<List<Ticket>>map(List::copyOf)
                .toList();
    }

    private void setAlarm(long now) {
        if (!isAlarmSet && count() > 0) {
            isAlarmSet = true;
            reviewAt = now + REVIEW_NANOS;
            alarm.ringIn(REVIEW_NANOS);
        }
    }
}
