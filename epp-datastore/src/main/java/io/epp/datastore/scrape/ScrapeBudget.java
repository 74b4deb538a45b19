package io.epp.datastore.scrape;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;

/** What the limit on scrapes a second means for as many ports as all pools now have. One thread resizes; any may read. */
final class ScrapeBudget {
    private static final long SECOND_NANOS = Duration.ofSeconds(1).toNanos();

    private final ScrapeSettings settings;
    private volatile Duration interval;
    private final AtomicInteger allPorts;
    private int ownPorts;

    ScrapeBudget(ScrapeSettings settings) {
        this(settings, new AtomicInteger());
    }

    ScrapeBudget(ScrapeSettings settings, AtomicInteger allPorts) {
        this.allPorts = allPorts;
        this.settings = settings;
        interval = settings.interval();
    }

    int ports() {
        return allPorts.get();
    }

    /** Takes the number of this pool's ports, and catches up with the other pools'. */
    void resize(int ports) {
        int all = allPorts.addAndGet(ports - ownPorts);
        ownPorts = ports;
        interval = Duration.ofNanos(Math.max(settings.interval().toNanos(), all * spacingNanos()));
    }

    /** The time that one scrape uses up. */
    long spacingNanos() {
        return SECOND_NANOS / settings.maxScrapesPerSecond();
    }

    Duration interval() {
        return interval;
    }

    /** A port that is left alone for this long at a turn is scraped, well before its page goes stale. */
    long longestPauseNanos() {
        return Math.min(ScrapePace.LONGEST_PAUSE.toNanos(), freshNanos() / 2) - interval.toNanos() / 2;
    }

    /** Never so short that a healthy endpoint goes stale between two turns, which are at most two intervals apart. */
    long freshNanos() {
        return Math.max(settings.staleAfter().toNanos(), 3 * interval.toNanos());
    }
}
