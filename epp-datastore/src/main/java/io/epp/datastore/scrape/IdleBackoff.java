package io.epp.datastore.scrape;

import java.time.Duration;

/** Skips most scrapes of an engine that has long been idle, until this picker sends it a request or its page shows one. */
final class IdleBackoff {
    private static final long IDLE_BEFORE_NANOS = Duration.ofSeconds(5).toNanos();
    private static final long PAUSE_NANOS = Duration.ofMillis(500).toNanos();

    private final ScrapeBudget budget;
    private long idlePages;
    private long turnsSincePage;

    IdleBackoff(ScrapeBudget budget) {
        this.budget = budget;
    }

    void onScraped(boolean showedIdle) {
        idlePages = showedIdle ? idlePages + 1 : 0;
        turnsSincePage = 0;
    }

    /** The pause is never so long that a page goes stale. */
    boolean skipsTurn(boolean hasOwnRequests) {
        idlePages = hasOwnRequests ? 0 : idlePages;
        long interval = budget.interval().toNanos();
        return idlePages >= IDLE_BEFORE_NANOS / interval
                && ++turnsSincePage < Math.min(PAUSE_NANOS, budget.freshNanos() / 3) / interval;
    }
}
