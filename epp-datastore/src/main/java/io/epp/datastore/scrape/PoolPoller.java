package io.epp.datastore.scrape;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.epp.datastore.Port;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/** Drives the pollers of all ports with two timers, however many ports there are. Scrape loop only. */
final class PoolPoller {
    /** How late a timeout may be noticed, and how long splits are gathered for one snapshot. */
    private static final Duration UPKEEP_PERIOD = Duration.ofMillis(100);
    /** Turns that are closer together share a wake-up, which costs more than a scrape. */
    private static final long SHORTEST_SLEEP = ScrapeSchedule.CATCH_UP.toNanos() / 2;

    private final ScrapeContext context;
    private final Map<Port, PortPoller> pollers = new HashMap<>();
    private final ScrapeSchedule<PortPoller> schedule;
    private final RankSplitter splitter;
    private final MetricsPortOverride portOverride;
    private @Nullable Future<?> nextTurns;
    private @Nullable Future<?> upkeep;

    PoolPoller(ScrapeContext context) {
        this.context = context;
        schedule = new ScrapeSchedule<>(context.budget(), System.nanoTime());
        splitter = new RankSplitter(context.datastore());
        portOverride = new MetricsPortOverride(context.settings().port());
    }

    void start() {
        long period = UPKEEP_PERIOD.toNanos();
        upkeep = context.loop().scheduleWithFixedDelay(this::keepUp, period, period, NANOSECONDS);
    }

    void stop() {
        cancel(nextTurns);
        cancel(upkeep);
        pollers.values().forEach(PortPoller::stop);
        context.budget().resize(0);
    }

    void change(List<Port> added, List<Port> removed) {
        for (Port port : removed) {
            PortPoller poller = pollers.remove(port);
            if (poller != null) {
                poller.stop();
                schedule.remove(poller);
                splitter.forget(port);
            }
        }
        resizeBudget(pollers.size() + added.size());
        for (Port port : added) {
            PortPoller poller = new PortPoller(context, port, splitter);
            pollers.put(port, poller);
            schedule.add(poller);
        }
        portOverride.aim(pollers);
        sleepUntilNextTurn(0);
    }

    private void resizeBudget(int ports) {
        long freshBefore = context.budget().freshNanos();
        context.budget().resize(ports);
        if (context.budget().freshNanos() > freshBefore) {
            long now = context.clock().nanos();
            pollers.values().forEach(poller -> poller.stretchFreshness(now));
        }
    }

    private void giveTurns() {
        // One reading of the time, so that a loop that cannot keep up still gets back to its sockets.
        long now = System.nanoTime();
        try {
            for (PortPoller poller = schedule.next(now); poller != null; poller = schedule.next(now)) {
                poller.takeTurn();
            }
        } finally {
            sleepUntilNextTurn(
                    Math.min(SHORTEST_SLEEP, context.budget().interval().toNanos() / 10));
        }
    }

    private void sleepUntilNextTurn(long leastNanos) {
        cancel(nextTurns);
        long delay = Math.max(leastNanos, schedule.nanosUntilNext(System.nanoTime()));
        nextTurns = context.loop().schedule(this::giveTurns, delay, NANOSECONDS);
    }

    private void keepUp() {
        long now = context.clock().nanos();
        pollers.values().forEach(poller -> poller.checkProgress(now));
        resizeBudget(pollers.size());
        // A task of its own: a datastore listener that throws would end this timer, and with it all timeouts.
        context.loop().execute(splitter::flush);
    }

    private static void cancel(@Nullable Future<?> timer) {
        if (timer != null) {
            timer.cancel(false);
        }
    }
}
