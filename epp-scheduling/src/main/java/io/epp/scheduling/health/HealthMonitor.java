package io.epp.scheduling.health;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics;
import io.epp.datastore.Health;
import io.epp.datastore.Health.Outcome;
import io.epp.datastore.Vitals;
import io.epp.datastore.support.Tally;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.EndpointState;
import io.epp.scheduling.api.Request;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * One pool's evidence that spans requests: which prompts have just failed, and which engines keep requests waiting with no
 * progress. Call under the scheduler's lock, except where a method says otherwise.
 */
public final class HealthMonitor {
    public static final Duration DEFAULT_STALL_TIMEOUT = Duration.ofSeconds(10);

    /** A longer gap between checks means that the picker itself stood still, which is no engine's fault. */
    private static final long LONGEST_GAP = Duration.ofSeconds(3).toNanos();

    final Datastore datastore;
    final Clock clock;

    /** The requests that have been sent and have had no output. */
    final Set<Attempt> waiting = new LinkedHashSet<>();

    private final RecentFailures recent = new RecentFailures();
    private final EndpointState<Silence> silences = new EndpointState<>();
    private final Tally<Outcome> outcomes = new Tally<>(Outcome.class);
    private long checkedAt;

    public HealthMonitor(Datastore datastore, Clock clock) {
        this.datastore = datastore;
        this.clock = clock;
        checkedAt = clock.nanos();
    }

    /** What requests have shown of their engines. Any thread. */
    public Tally<Outcome> outcomes() {
        return outcomes;
    }

    public Candidates sort(List<Endpoint> allowed, Request request, long now) {
        return new Candidates(allowed, request, recent.of(RecentFailures.keyOf(request), now), now);
    }

    /** Counts an outcome for or against the endpoint, unless it says more about the request. */
    void judge(Cycle cycle, long prompt, Endpoint endpoint, Outcome outcome) {
        Request request = cycle.request();
        long now = clock.nanos();
        outcomes.add(outcome);
        if (outcome == Outcome.SERVER_ERROR || outcome == Outcome.ERROR_EVENT) {
            List<Endpoint> others = recent.of(prompt, now).stream()
                    .filter(other -> !other.equals(endpoint))
                    .toList();
            recent.add(prompt, endpoint, now);
            if (!others.isEmpty() && endpoint.health().state(now) == Health.State.OK) {
                if (others.size() == 1 && !endpoint.health().hasRecentErrors()) {
                    datastore.excuseLastError(others.get(0));
                }
                return;
            }
        } else if (outcome == Outcome.BROKEN_OFF) {
            recent.add(prompt, endpoint, now);
        } else if (outcome == Outcome.ANSWERED && cycle.decodesOn(endpoint)) {
            recent.remove(prompt);
        }
        // A connection is the whole port's, and so is a request whose rank the engine chose.
        if (outcome == Outcome.UNREACHABLE || request.handling().ignoresRank()) {
            cycle.pool().endpoints().stream()
                    .filter(rank -> rank.address().equals(endpoint.address()))
                    .forEach(rank -> datastore.noteOutcome(rank, outcome, cycle.now(), now));
        } else {
            datastore.noteOutcome(endpoint, outcome, cycle.now(), now);
        }
    }

    Silence silenceOf(Endpoint endpoint) {
        return silences.getOrCreate(endpoint, () -> new Silence(endpoint, checkedAt));
    }

    /** Whether some engine's metrics port answers, which shows that the fault is not in the picker's own network. */
    boolean reachesAnyEngine() {
        return datastore.snapshot().endpoints().stream()
                .anyMatch(endpoint -> endpoint.vitals().reach() == Vitals.Reach.ANSWERS);
    }

    /** Cuts off the endpoints that have stalled, and tells the requests that wait on one. Call it several times a second. */
    public void checkProgress(Duration stallTimeout) {
        long now = clock.nanos();
        long timeout = stallTimeout.toNanos();
        boolean reachesAny = reachesAnyEngine();
        waiting.forEach(attempt -> attempt.noteWait(now));
        Map<Endpoint, Long> stuck = new HashMap<>();
        for (Endpoint endpoint : datastore.snapshot().endpoints()) {
            if (now - checkedAt > LONGEST_GAP) {
                silenceOf(endpoint).forgive(now);
            }
            if (endpoint.health().state(now) == Health.State.ASLEEP) {
                silenceOf(endpoint).forgive(now);
                stuck.put(endpoint, 0L);
            } else if (hasStalled(endpoint, timeout, reachesAny, now)) {
                // A probe gets a while to show progress. With no page to show it on, it needs time for its answer.
                stuck.put(
                        endpoint,
                        endpoint.vitals().reach().isDown() ? silenceOf(endpoint).blindTimeout(timeout) : timeout / 4);
                datastore.noteOutcome(endpoint, Outcome.STALLED, now);
            }
        }
        checkedAt = now;
        if (!stuck.isEmpty()) {
            List.copyOf(waiting).forEach(attempt -> attempt.tellIfStuck(stuck, now));
        }
    }

    private boolean hasStalled(Endpoint endpoint, long timeout, boolean reachesAny, long now) {
        Vitals vitals = endpoint.vitals();
        Silence silence = silenceOf(endpoint);
        if (vitals.reach().isDown()) {
            return silence.take(now) >= silence.blindTimeout(timeout) && reachesAny;
        }
        EngineMetrics page = endpoint.peekMetrics(now);
        if (!vitals.showsProgress()) {
            // Only streamed requests have counted, and only an engine that claims to be running some is judged by them.
            if (!(page.running() > 0) || Double.isNaN(page.kvUsage())) {
                silence.forgive(now);
            }
        } else if (page.running() > 0 && (endpoint.inFlight() > 0 || silence.hasBanked())) {
            silence.bank(checkedAt, now);
        }
        return silence.take(vitals.readAt()) >= timeout;
    }
}
