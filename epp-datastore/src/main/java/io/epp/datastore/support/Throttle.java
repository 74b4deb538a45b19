package io.epp.datastore.support;

import io.epp.datastore.Clock;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Lets each of a fixed set of log messages through once a period. Any thread. */
public final class Throttle {
    private final Clock clock;
    private final long periodNanos;
    private final Map<String, Long> lastAllowed = new ConcurrentHashMap<>();

    public Throttle(Clock clock, Duration period) {
        this.clock = clock;
        periodNanos = period.toNanos();
    }

    public boolean allows(String key) {
        long now = clock.nanos();
        Long last = lastAllowed.get(key);
        if (last == null) {
            return lastAllowed.putIfAbsent(key, now) == null;
        }
        return now - last >= periodNanos && lastAllowed.replace(key, last, now);
    }
}
