package io.epp.scheduling.plugins.latency;

import io.epp.scheduling.api.AnswerProgress;
import io.epp.scheduling.api.RequestSummary;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One endpoint's speed, learnt from the times of its answers, and the requests that it has in flight. It learns two numbers:
 * the seconds for a token of prefill work, and the gap between tokens while nothing is being prefilled.
 */
final class EngineSpeed {
    /** The pool's rate counts as this much work, so an endpoint that is shunned drifts back and is tried again. */
    private static final double PRIOR_WORK = 4096;

    /** Each token moves the gap by this share of the way to its own. */
    private static final double GAP_STEP = 1.0 / 8;

    /** One sample counts as at most this much work. */
    private static final double MOST_WORK = 65_536;

    /** A client may read slowly or have its prompt truncated, so a sample is kept within this factor of the estimate. */
    private static final double MOST_GROWTH = 3;

    /** A prefill that has run past its estimate is taken to have this share still to go. */
    private static final double LEAST_BACKLOG = 0.1;

    private final PoolSpeed pool;
    private final RecentWork recent = new RecentWork();
    private final Set<Flight> flights = new LinkedHashSet<>();
    private double gap = Double.NaN;
    private double pendingWork;
    private int pending;
    private int pendingUnseen;
    private long prefillBeganAt;
    private long lastFirstAt = RequestSummary.NEVER;
    private double stalledSeconds;

    /** The stream from which the gap is being measured, and where it stood when that began. */
    private @Nullable Flight watched;

    private int watchedEvents;
    private long watchedAt;
    private long gapLearntAt = RequestSummary.NEVER;

    EngineSpeed(PoolSpeed pool) {
        this.pool = pool;
    }

    double rate(long now) {
        return recent.rate(pool.rate(), PRIOR_WORK, now);
    }

    /** The rate counts as known once it rests more on this endpoint than on the pool, and the gap if an answer of the last minutes gave it. */
    Speed speed(long now) {
        boolean knowsGap =
                gapLearntAt != RequestSummary.NEVER && seconds(now - gapLearntAt) < 4 * RecentWork.MEMORY_SECONDS;
        double work = recent.work(now);
        return new Speed(
                work >= PRIOR_WORK && recent.seconds(now) > 0 ? work / recent.seconds(now) : Double.NaN,
                knowsGap ? gap : Double.NaN);
    }

    double gap() {
        return Double.isNaN(gap) ? pool.gap() : gap;
    }

    /** The share of recent time that went on prefills. */
    double prefillShare(long now) {
        return recent.seconds(now) / RecentWork.MEMORY_SECONDS;
    }

    Set<Flight> flights() {
        return flights;
    }

    /** The seconds of prefill that are still to be done. */
    double backlog(long now) {
        beginUnseen(now);
        double whole = pending == 0 ? 0 : rate(now) * pendingWork;
        return Math.max(LEAST_BACKLOG * whole, whole - seconds(now - prefillBeganAt));
    }

    /** The tokens that an answer has so far. One that is not streamed is taken to have gained one each gap, except during prefills. */
    double tokensOf(Flight flight, long now) {
        if (!flight.hasBegun) {
            return 0;
        }
        return flight.isStreamed
                ? Math.max(1, flight.cycle.answer().events() * pool.tokensPerEvent())
                : 1 + Math.max(0, seconds(now - flight.firstAt) - (stalledSeconds - flight.stalledBefore)) / gap();
    }

    void add(Flight flight) {
        long now = flight.sentAt;
        flight.backlogAtPick = backlog(now);
        flight.firstAt = now + (long) (1e9 * (flight.backlogAtPick + rate(now) * flight.work + gap()));
        flights.add(flight);
        if (flight.work > 0) {
            sampleGap();
            prefillBeganAt = pending++ == 0 ? now : prefillBeganAt;
            pendingWork += flight.work;
        }
        pendingUnseen += flight.isStreamed ? 0 : 1;
    }

    /** Learns the rate from the time since the dispatch, or since the first token before, less the steps that any request takes. */
    void onFirstToken(Flight flight, long at) {
        if (flight.hasBegun) {
            return;
        }
        beginUnseen(at);
        boolean wasIdle = lastFirstAt == RequestSummary.NEVER || flight.sentAt - lastFirstAt > 0;
        double took =
                Math.max(0, wasIdle ? seconds(at - flight.sentAt) - 1.5 * gap() : seconds(at - lastFirstAt) - gap());
        learnRate(flight, took, at);
        begin(flight, at, took);
        if (watched == null) {
            watch(flight);
        }
    }

    void remove(Flight flight) {
        if (!flight.hasBegun) {
            leaveBacklog(flight);
        }
        flights.remove(flight);
        if (flight.equals(watched)) {
            sampleGap();
        }
        for (Iterator<Flight> others = flights.iterator(); watched == null && pending == 0 && others.hasNext(); ) {
            watch(others.next());
        }
    }

    /**
     * An answer that is not streamed shows only its whole time. The error of that time's estimate is shared between the prefills and
     * the decoding by their sizes, so answers of different shapes tell the two speeds apart.
     */
    void onWholeAnswer(Flight flight, long tokens, long endedAt) {
        if (tokens < 1 && flight.cycle.request().generates()) {
            return;
        }
        double own = rate(endedAt) * flight.work;
        double prefilling =
                flight.backlogAtPick + own + (flight.hasBegun ? stalledUntil(endedAt) - flight.stalledBefore : 0);
        double decoding = gap() * (double) Math.max(1, tokens);
        double error = (seconds(endedAt - flight.sentAt) - prefilling - decoding)
                / (prefilling * prefilling + decoding * decoding);
        learnRate(flight, own * (1 + error * prefilling), endedAt);
        if (tokens > 1) {
            learnGap(
                    gap() * Math.max(1 / MOST_GROWTH, 1 + error * decoding),
                    Math.min(4, (double) tokens / 64),
                    endedAt);
        }
    }

    private double stalledUntil(long now) {
        beginUnseen(now);
        return stalledSeconds;
    }

    /** Media take another time than their tokens suggest. */
    private void learnRate(Flight flight, double took, long at) {
        if (flight.work > 0 && !flight.cycle.request().prompt().hasMedia()) {
            double work = Math.min(flight.work, MOST_WORK);
            double seconds = work * within(took / flight.work, rate(at));
            recent.add(seconds, work, at);
            pool.onPrefill(seconds, work, at);
        }
    }

    private void beginUnseen(long now) {
        for (Iterator<Flight> all = flights.iterator(); pendingUnseen > 0 && all.hasNext(); ) {
            Flight flight = all.next();
            if (!flight.isStreamed && !flight.hasBegun && now - flight.firstAt >= 0) {
                begin(flight, flight.firstAt, rate(now) * flight.work);
            }
        }
    }

    private void begin(Flight flight, long at, double took) {
        leaveBacklog(flight);
        if (flight.work > 0) {
            stalledSeconds += took;
            lastFirstAt = at;
            prefillBeganAt = at;
        }
        flight.hasBegun = true;
        flight.firstAt = at;
        flight.stalledBefore = stalledSeconds;
    }

    private void leaveBacklog(Flight flight) {
        if (flight.work > 0) {
            pendingWork = --pending == 0 ? 0 : pendingWork - flight.work;
        }
        pendingUnseen -= flight.isStreamed ? 0 : 1;
    }

    private void watch(Flight flight) {
        if (pending == 0 && flight.isStreamed && flight.decodes && flight.hasBegun && flight.hasOneSequence()) {
            watched = flight;
            watchedEvents = flight.cycle.answer().events();
            watchedAt = flight.cycle.answer().lastAt();
        }
    }

    /** Reads the watched stream once, when its quiet stretch ends, so that no token has to take the scheduler's lock. */
    private void sampleGap() {
        if (watched != null) {
            AnswerProgress answer = watched.cycle.answer();
            double tokens = (answer.events() - watchedEvents) * pool.tokensPerEvent();
            long lastAt = answer.lastAt();
            if (tokens > 0 && lastAt - watchedAt > 0) {
                learnGap(seconds(lastAt - watchedAt) / tokens, tokens, lastAt);
            }
            watched = null;
        }
    }

    private void learnGap(double sample, double tokens, long at) {
        gap = Double.isNaN(gap) ? sample : gap + (within(sample, gap) - gap) * (1 - Math.pow(1 - GAP_STEP, tokens));
        gapLearntAt = at;
        pool.onGap(gap);
    }

    private static double within(double sample, double estimate) {
        return Math.max(estimate / MOST_GROWTH, Math.min(sample, MOST_GROWTH * estimate));
    }

    static double seconds(long nanos) {
        return (double) nanos / 1e9;
    }
}
