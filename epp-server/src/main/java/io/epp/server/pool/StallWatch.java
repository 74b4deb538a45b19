package io.epp.server.pool;

import io.epp.datastore.Clock;
import io.epp.datastore.support.Throttle;
import io.epp.scheduling.Scheduler;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.time.Duration;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Gives the search for stalled engines its thread. */
final class StallWatch implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(StallWatch.class);
    private static final long PERIOD_MILLIS = 250;

    private final ScheduledExecutorService thread =
            Executors.newSingleThreadScheduledExecutor(new DefaultThreadFactory("epp-stalls", true));

    @SuppressWarnings("FutureReturnValueIgnored") // Each round catches its own faults.
    StallWatch(Scheduler scheduler, Duration timeout, Clock clock) {
        var failures = new Throttle(clock, Duration.ofMinutes(5));
        Runnable round = () -> {
            try {
                scheduler.checkProgress(timeout);
            } catch (RuntimeException fault) {
                if (failures.allows("round")) {
                    LOG.error("the search for stalled engines failed, and will run again", fault);
                }
            }
        };
        thread.scheduleWithFixedDelay(round, PERIOD_MILLIS, PERIOD_MILLIS, TimeUnit.MILLISECONDS);
    }

    @Override
    public void close() {
        thread.shutdownNow();
    }
}
