package io.epp.datastore.scrape;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;

/**
 * Decides when one port is scraped if no interval was given. vLLM renders its page on the thread that streams its tokens, and
 * takes over 10 ms for it. So a page is fetched once a second, and sooner only if routing relies on it and the engine has the time.
 * The time that the engine takes to answer stands for its cost. For one thread.
 */
public final class ScrapePace {
    public static final Duration LONGEST_PAUSE = Duration.ofSeconds(1);

    /** The share of an engine's time that scrapes take while routing relies on its page. */
    private static final double STEADY_SHARE = 0.03;

    /** The share that they may take in the long run. What is not used is saved up for a burst of requests. */
    private static final double MOST_SHARE = 0.04;

    private static final long MOST_SAVED = Duration.ofMillis(300).toNanos();

    /** Flow control admits only five requests more than a page shows, so a burst needs pages in quick succession. */
    private static final int BURST_REQUESTS = 3;

    /** An answer may also have waited for other work, so the quickest of the last few counts. */
    private final long[] answerNanos = new long[8];

    private long pages;
    private long cost;
    private long askedAt;
    private long saved = MOST_SAVED;

    /** Whether to scrape the port of those endpoints now. The times are in nanoseconds. */
    public boolean isDue(Collection<Endpoint> endpoints, long longestPause, long now) {
        long pause = now - askedAt;
        if (pages == 0 || pause >= longestPause) {
            return true;
        }
        for (Endpoint endpoint : endpoints) {
            if ((endpoint.isPageInDemand() || hasWokenUp(endpoint))
                    && savedAfter(pause) >= cost
                    && ((double) pause * STEADY_SHARE >= (double) cost || isInBurst(endpoint))) {
                return true;
            }
        }
        return false;
    }

    private static boolean isInBurst(Endpoint endpoint) {
        return endpoint.isPageInDemand() && endpoint.addedSinceScrape() >= BURST_REQUESTS;
    }

    /** Requests sent to an engine that had none may show that it has gone to sleep. */
    private static boolean hasWokenUp(Endpoint endpoint) {
        EngineMetrics page = endpoint.lastMetrics();
        return endpoint.inFlight() > 0 && page.running() + page.waiting() == 0;
    }

    /** A page that was asked for at that time has come after that many nanoseconds. */
    public void onPage(long asked, long nanos) {
        if (pages == 0) {
            Arrays.fill(answerNanos, nanos);
            askedAt = asked;
        }
        answerNanos[(int) (pages++ % answerNanos.length)] = nanos;
        cost = Arrays.stream(answerNanos).min().orElseThrow();
        long pause = asked - askedAt;
        // A slow engine must be scraped once a second too, which would otherwise leave nothing for a burst.
        long charge = pause >= LONGEST_PAUSE.toNanos() ? Math.min(cost, (long) ((double) pause * STEADY_SHARE)) : cost;
        saved = Math.max(0, savedAfter(pause) - charge);
        askedAt = asked;
    }

    private long savedAfter(long pause) {
        return Math.min(MOST_SAVED, saved + (long) ((double) pause * MOST_SHARE));
    }
}
