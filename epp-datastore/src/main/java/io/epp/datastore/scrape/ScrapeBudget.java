package io.epp.datastore.scrape;

import java.time.Duration;

/** What the limit on scrapes a second means for a pool of the present size. One thread resizes; any may read. */
final class ScrapeBudget {
    private static final long SECOND_NANOS = Duration.ofSeconds(1).toNanos();

    private final ScrapeSettings settings;
    private volatile Duration interval;
    private volatile int ports;

    ScrapeBudget(ScrapeSettings settings) {
        this.settings = settings;
        interval = settings.interval();
    }

    int ports() {
        return ports;
    }

    void resize(int ports) {
        this.ports = ports;
        interval = Duration.ofNanos(Math.max(settings.interval().toNanos(), ports * spacingNanos()));
    }

    /** The time that one scrape uses up. */
    long spacingNanos() {
        return SECOND_NANOS / settings.maxScrapesPerSecond();
    }

    Duration interval() {
        return interval;
    }

    /** Never so short that a healthy endpoint goes stale between two turns, which are at most two intervals apart. */
    long freshNanos() {
        return Math.max(settings.staleAfter().toNanos(), 3 * interval.toNanos());
    }
}
