package io.epp.testing;

import io.epp.datastore.Clock;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;

/** Time that passes only when the test says so. */
public final class ManualClock implements Clock {
    // Negative, as System.nanoTime may be.
    private final AtomicLong nanos = new AtomicLong(-Duration.ofDays(1).toNanos());

    @Override
    public long nanos() {
        return nanos.get();
    }

    public void advance(Duration duration) {
        nanos.addAndGet(duration.toNanos());
    }
}
