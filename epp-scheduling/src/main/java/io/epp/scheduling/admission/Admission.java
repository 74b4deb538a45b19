package io.epp.scheduling.admission;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.Health;
import io.epp.scheduling.AdmissionPolicy;
import io.epp.scheduling.Constraints;
import io.epp.scheduling.Lease;
import io.epp.scheduling.Named;
import io.epp.scheduling.PluginInvoker;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.admission.Ticket.Outcome;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.SaturationDetector;
import io.epp.scheduling.api.TenantIdentity;
import io.epp.scheduling.plugins.flow.Detectors;
import io.epp.scheduling.plugins.flow.MaxSaturation;
import io.epp.scheduling.plugins.profile.Roles;
import io.epp.scheduling.plugins.tenant.TenantCaps;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Sheds or queues requests before the scheduler. A request is picked for in the step that admits it, under the
 * scheduler's lock, so the next decision already counts it. Any thread may call.
 */
public final class Admission {
    /** Runs {@link #dispatch} after a delay, and never from within the call that asks for it. */
    public interface Alarm {
        void ringIn(long nanos);
    }

    public static final String DEFAULT_TENANT = RequestSummary.DEFAULT_TENANT;

    private static final Set<String> NEVER_QUEUED = Set.of("GET", "HEAD", "OPTIONS");

    /** Nothing announces that a metrics page has gone stale, so the queue is looked at this often while requests wait. */
    private static final long LONGEST_SLEEP = Duration.ofSeconds(1).toNanos();

    private final HeldRequests held;

    /** The waiting requests that have asked for a TTL of their own, soonest due first. */
    private final TreeSet<Ticket> hurried = new TreeSet<>(
            Comparator.<Ticket>comparingLong(ticket -> ticket.ownDeadline).thenComparingLong(ticket -> ticket.number));

    private final Evictions evictions = new Evictions();
    private final Scheduler scheduler;
    private final Constraints constraints;
    private final Object lock;
    private final PluginInvoker invoker;
    private final Datastore datastore;
    private final Clock clock;
    private final Alarm alarm;
    private final long maxQueuedBytes;
    private final long startedAt;
    private final AtomicBoolean woken = new AtomicBoolean();

    private final Runnable loadWatcher = this::wake;
    private AdmissionPolicy policy;
    private @Nullable Queues queues;
    private long arrivals;
    private long poolLastEmptyAt;
    private boolean poolWasEmpty;
    private boolean stopping;
    private long alarmAt;
    private final AtomicInteger waiting = new AtomicInteger();

    /** @param maxQueuedBytes a limit on the waiting requests' bodies, which holds even if the config allows more */
    public Admission(Scheduler scheduler, Datastore datastore, Clock clock, Alarm alarm, long maxQueuedBytes) {
        held = new HeldRequests(scheduler, datastore, clock, alarm, maxQueuedBytes);
        this.scheduler = scheduler;
        lock = scheduler.lock();
        constraints = scheduler.constraints();
        invoker = scheduler.invoker();
        this.datastore = datastore;
        this.clock = clock;
        this.alarm = alarm;
        this.maxQueuedBytes = maxQueuedBytes;
        startedAt = clock.nanos();
        poolLastEmptyAt = startedAt;
        alarmAt = startedAt;
        policy = scheduler.policy().admission();
        queues = queuesOf(policy);
        datastore.onLoadChange(loadWatcher);
    }

    /** Takes a reloaded config. Waiting requests stay queued, even beyond a new limit. */
    public void apply(AdmissionPolicy next) {
        synchronized (lock) {
            List<Ticket> kept = waitingTickets();
            policy = next;
            Queues fresh = queuesOf(next);
            queues = fresh;
            for (Ticket ticket : kept) {
                if (fresh == null) {
                    held.admit(leave(ticket, Outcome.DISPATCHED));
                } else {
                    classify(ticket, fresh).add(ticket);
                }
            }
            wake();
        }
    }

    /**
     * Gives the request's lease, at once unless it must wait. The result completes on any thread and under the scheduler's
     * lock. It fails with {@link Overloaded}, or with whatever the scheduler throws.
     *
     * @param tenant empty if the request names none
     */
    public CompletableFuture<Lease> submit(Ticket ticket, Request request, String tenant) {
        Runnable endLookups = scheduler.lookAhead(request);
        try {
            decideOrQueue(ticket, request, tenant);
        } finally {
            endLookups.run();
        }
        return ticket.result;
    }

    private void decideOrQueue(Ticket ticket, Request request, String tenant) {
        synchronized (lock) {
            if (ticket.result.isDone()) {
                return;
            }
            ticket.request = request;
            ticket.arrivedAt = clock.nanos();
            ticket.tenant = tenant.isEmpty() ? DEFAULT_TENANT : tenant;
            ticket.group = constraints.groupOf(request, datastore.snapshot().endpoints(), ticket.arrivedAt);
            if (queues == null || NEVER_QUEUED.contains(request.header(":method"))) {
                shedOrAdmit(ticket);
                return;
            }
            String known = tenant.isEmpty() ? tenantOf(request) : tenant;
            ticket.tenant = known.isEmpty() ? DEFAULT_TENANT : known;

            ticket.number = arrivals++;
            if (request.priority() < 0 && Objects.requireNonNull(policy.flow()).evicts()) {
                ticket.isEvictable = true;
                var unused = ticket.result.thenAccept(lease -> evictions.onRunning(ticket, lease.holder()));
            }
            enqueue(ticket, queues);
        }
    }

    /** Gives up the ticket's place, or its lease. Doing so again is harmless. */
    public void cancel(Ticket ticket) {
        synchronized (lock) {
            if (ticket.band != null) {
                leave(ticket, Outcome.EVICTED_CONTEXT_CANCELLED);
            }
            held.remove(ticket);
            ticket.abandon();
            evictions.onEnded(ticket, clock.nanos());
        }
    }

    /** The ticket's request has ended, and its lease is closed. */
    public void onEnded(Ticket ticket) {
        if (ticket.isEvictable) {
            synchronized (lock) {
                evictions.onEnded(ticket, clock.nanos());
                wake();
            }
        }
    }

    public Evictions evictions() {
        return evictions;
    }

    /** Refuses the waiting requests, and from now on every request that would have to wait. */
    public void stopQueuing() {
        synchronized (lock) {
            stopping = true;
            held.stop();
            waitingTickets().forEach(this::refuseAsStopping);
        }
    }

    /** How many admitted requests gates are holding back. It takes no lock. */
    public int heldRequests() {
        return held.count();
    }

    /** Stops following the pool's load, so that the datastore no longer refers to this. */
    public void detach() {
        datastore.removeLoadWatcher(loadWatcher);
    }

    private String tenantOf(Request request) {
        Named<TenantIdentity> tenants = policy.tenants();
        return tenants == null
                ? ""
                : invoker.ask(tenants, () -> tenants.plugin().of(request), () -> "");
    }

    private void refuseAsStopping(Ticket ticket) {
        leave(ticket, Outcome.EVICTED_OTHER)
                .refuse(Overloaded.Kind.SHUTTING_DOWN, "the endpoint picker is shutting down; try again");
    }

    private List<Ticket> waitingTickets() {
        return queues == null
                ? List.of()
                : queues.bands().stream()
                        .flatMap(band -> band.oldestFirst().stream())
                        .toList();
    }

    /** The pool's saturation. Under flow control it counts the requests admitted since the last scrape. */
    public double saturation() {
        return saturation("");
    }

    public Gauges gauges() {
        synchronized (lock) {
            List<Endpoint> usable = usableEndpoints("");
            Map<String, List<Endpoint>> stages = new TreeMap<>(Map.of(Gauges.WHOLE_POOL, usable));
            for (MaxSaturation.Part part : MaxSaturation.Part.values()) {
                if (datastore.snapshot().hasRoles() && !part.of(usable).isEmpty()) {
                    stages.put(part.name().toLowerCase(Locale.ROOT), part.of(usable));
                }
            }
            return new Gauges(
                    stages.entrySet().stream()
                            .map(stage -> Gauges.ofStage(
                                    stage.getKey(),
                                    stage.getValue(),
                                    policy.detector(),
                                    invoker,
                                    clock.nanos(),
                                    queues != null))
                            .toList(),
                    queues == null ? null : queues.use(),
                    queues == null ? Map.of() : queues.useByPriority());
        }
    }

    private double saturation(String group) {
        synchronized (lock) {
            Named<SaturationDetector> detector = policy.detector();
            double saturation = invoker.ask(
                    detector,
                    () -> detector.plugin().saturation(usableEndpoints(group), clock.nanos(), queues != null),
                    () -> 0.0);
            return Double.isNaN(saturation) ? 0 : saturation;
        }
    }

    /** A broken engine looks idle, and would hide that the rest are full. */
    private List<Endpoint> usableEndpoints(String group) {
        List<Endpoint> all = constraints.membersOf(group, datastore.snapshot().endpoints(), clock.nanos());
        List<Endpoint> usable =
                all.stream().filter(endpoint -> !endpoint.health().isFailing()).toList();
        return usable.stream().anyMatch(Roles::decodes) ? usable : all;
    }

    /** Admits the waiting requests that may go now, and refuses those that have waited too long. */
    public void dispatch() {
        synchronized (lock) {
            woken.set(false);
            held.review(this::requeuesIfClosed);
            Queues all = queues;
            if (all == null) {
                return;
            }
            try {
                all.waitingGroups().forEach(group -> dispatch(group, all));
            } finally {
                // This sets the next alarm, without which the waiting requests would never expire.
                expire(all);
            }
        }
    }

    private void dispatch(String group, Queues all) {
        for (Integer priority = all.highestWaiting(group); priority != null; priority = all.highestWaiting(group)) {
            if (!isOpen(priority, group, all)) {
                evictFor(priority, group, all);
                return;
            }
            held.admit(leave(all.bandOf(priority).takeTurn(group, clock.nanos()), Outcome.DISPATCHED));
        }
    }

    /** Ends one request, or two if one would not make room. A priority that is closed even on an idle pool gains nothing by it. */
    private void evictFor(int priority, String group, Queues all) {
        long now = clock.nanos();
        boolean goesByPages = !policy.detector().type().equals(Detectors.CONCURRENCY.name());
        if (evictions.hasSettled(goesByPages, now)
                && evictions.hasVictims()
                && !isPoolEmpty()
                && all.isOpen(priority, 0)) {
            List<Endpoint> members = usableEndpoints(group);
            int running =
                    Math.max(1, members.stream().mapToInt(Endpoint::inFlight).sum());
            int count = all.isOpen(priority, saturation(group) * (running - 1) / running) ? 1 : 2;
            evictions.evict(count, priority, Set.copyOf(members), now);
        }
    }

    /** A request that a gate has held counts toward no saturation, so it must pass flow control again. */
    private boolean requeuesIfClosed(Ticket ticket) {
        if (queues == null || mayPass(ticket, queues, false)) {
            return false;
        }
        held.remove(ticket);
        queueOrRefuse(ticket, queues);
        return true;
    }

    /** @param yieldsToEquals whether waiting requests of its own priority go first too */
    private boolean mayPass(Ticket ticket, Queues all, boolean yieldsToEquals) {
        int priority = ticket.request.priority();
        all.bandOf(priority);
        Integer ahead = all.highestWaiting(ticket.group);
        return (ahead == null || ahead < priority || (ahead == priority && !yieldsToEquals))
                && isOpen(priority, ticket.group, all);
    }

    private void wake() {
        if (waiting.get() > 0 && !woken.getAndSet(true)) {
            alarm.ringIn(0);
        }
    }

    private @Nullable Queues queuesOf(AdmissionPolicy settings) {
        return settings.flow() == null ? null : new Queues(settings.flow(), maxQueuedBytes, invoker);
    }

    private void shedOrAdmit(Ticket ticket) {
        int priority = ticket.request.priority();
        if (priority < 0 && !isPoolEmpty() && saturation(ticket.group) >= 1) {
            ticket.refuse(
                    Overloaded.Kind.SATURATED,
                    "the pool is saturated, and a request of priority " + priority + " is shed");
        } else {
            held.admit(ticket);
        }
    }

    private void enqueue(Ticket ticket, Queues all) {
        if (mayPass(ticket, all, true) || isHopeless(ticket)) {
            held.admit(leave(ticket, Outcome.DISPATCHED));
        } else if (stopping) {
            refuseAsStopping(ticket);
        } else {
            queueOrRefuse(ticket, all);
        }
    }

    /** Whether the scheduler would refuse the request whatever the load, so that it should neither wait nor evict another. */
    private boolean isHopeless(Ticket ticket) {
        long now = clock.nanos();
        return ticket.isRuledOut(constraints.ableToServe(
                        ticket.request, datastore.snapshot().endpoints(), now))
                || (!isPoolEmpty()
                        && scheduler.policy().ofKind(TenantCaps.class).stream()
                                .anyMatch(caps -> caps.plugin().refusalOf(ticket.request, ticket.tenant, now) != null));
    }

    private void queueOrRefuse(Ticket ticket, Queues all) {
        Band band = classify(ticket, all);
        if (all.makeRoom(ticket, this::refuseAsFull)) {
            band.add(ticket);
            waiting.incrementAndGet();
            long ttl = ticket.ownTtlNanos();
            if (ttl > 0) {
                ticket.ownDeadline = ticket.arrivedAt - startedAt + ttl;
                hurried.add(ticket);
            }
            if (!ticket.wasHeld) {
                ticket.observer.onQueued(clock.nanos() - ticket.arrivedAt);
            }
            // The load may have fallen after the saturation was read, while no request was counted as waiting.
            wake();
        } else {
            refuseAsFull(ticket);
        }
    }

    private Band classify(Ticket ticket, Queues all) {
        Band band = all.bandOf(ticket.request.priority());
        band.classify(ticket, ticket.arrivedAt - startedAt);
        return band;
    }

    private boolean isOpen(int priority, String group, Queues all) {
        return !isPoolEmpty() && all.isOpen(priority, saturation(group));
    }

    private void refuseAsFull(Ticket ticket) {
        String full = "flow control has no room to queue a request of priority " + ticket.request.priority();
        if (isPoolEmpty()) {
            leave(ticket, Outcome.REJECTED_NO_ENDPOINTS)
                    .refuse(Overloaded.Kind.NO_ENDPOINTS, "the pool has no ready endpoints, and " + full);
        } else {
            leave(ticket, Outcome.REJECTED_CAPACITY)
                    .refuse(Overloaded.Kind.SATURATED, "the pool is saturated, and " + full);
        }
    }

    /** Time spent waiting for the first endpoint does not count against the usual TTL. */
    private void expire(Queues all) {
        long now = clock.nanos();
        boolean empty = isPoolEmpty();
        poolLastEmptyAt = empty || poolWasEmpty ? now : poolLastEmptyAt;
        poolWasEmpty = empty;
        while (!hurried.isEmpty() && hurried.first().ownDeadline <= now - startedAt) {
            leave(hurried.first(), empty ? Outcome.EVICTED_NO_ENDPOINTS : Outcome.EVICTED_TTL)
                    .refuse(
                            empty ? Overloaded.Kind.NO_ENDPOINTS : Overloaded.Kind.EXPIRED,
                            "the request has waited for its " + Ticket.TTL_HEADER);
        }
        long sleep = hurried.isEmpty()
                ? LONGEST_SLEEP
                : Math.min(LONGEST_SLEEP, hurried.first().ownDeadline - (now - startedAt));
        for (Band band : all.bands()) {
            Duration ttl = empty ? band.rules.emptyPoolTtl() : band.rules.ttl();
            while (!ttl.isZero() && band.size() > 0) {
                Ticket oldest = band.oldestFirst().iterator().next();
                long waited = empty ? now - oldest.arrivedAt : Math.min(now - oldest.arrivedAt, now - poolLastEmptyAt);
                if (waited < ttl.toNanos()) {
                    sleep = Math.min(sleep, ttl.toNanos() - waited);
                    break;
                }
                leave(oldest, empty ? Outcome.EVICTED_NO_ENDPOINTS : Outcome.EVICTED_TTL)
                        .refuse(
                                empty ? Overloaded.Kind.NO_ENDPOINTS : Overloaded.Kind.EXPIRED,
                                (empty ? "the pool had no ready endpoints" : "the pool stayed saturated") + " for the "
                                        + ttl.toMillis() + " ms that a request may wait");
            }
        }
        if (waiting.get() > 0 && (alarmAt - now <= 0 || sleep < alarmAt - now)) {
            alarmAt = now + sleep;
            alarm.ringIn(sleep);
        }
    }

    private Ticket leave(Ticket ticket, Outcome outcome) {
        if (ticket.band != null) {
            ticket.band.remove(ticket);
            waiting.decrementAndGet();
            hurried.remove(ticket);
        }
        if (!ticket.wasHeld) {
            ticket.observer.onLeft(outcome, clock.nanos() - ticket.arrivedAt);
        }
        return ticket;
    }

    /** A pool counts as empty while no endpoint that decodes is awake, because it can answer no request. */
    private boolean isPoolEmpty() {
        long now = clock.nanos();
        return datastore.snapshot().endpoints().stream()
                .noneMatch(
                        endpoint -> Roles.decodes(endpoint) && endpoint.health().state(now) != Health.State.ASLEEP);
    }
}
