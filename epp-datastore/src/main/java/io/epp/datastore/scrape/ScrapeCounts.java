package io.epp.datastore.scrape;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/** How the scrapes of all ports ended. Any thread. */
final class ScrapeCounts {
    private final AtomicLong completed = new AtomicLong();
    private final Map<ScrapeFailure, Long> failed = new ConcurrentHashMap<>();

    void addCompleted() {
        completed.incrementAndGet();
    }

    void addFailed(ScrapeFailure cause) {
        failed.merge(cause, 1L, Long::sum);
    }

    long completed() {
        return completed.get();
    }

    long failed(ScrapeFailure cause) {
        return failed.getOrDefault(cause, 0L);
    }
}
