package io.epp.server.pool;

import io.epp.datastore.support.Throttle;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.plugins.prefix.ApproxPrefixCacheProducer;
import io.epp.server.metrics.KvMetrics;
import java.time.Duration;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Looks for stalled engines, and keeps the indexes of an idle pool within their share of the memory. */
final class Upkeep implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Upkeep.class);
    private static final long PERIOD_MILLIS = 250;

    private final Future<?> rounds;

    Upkeep(Scheduler scheduler, Duration stallTimeout, KvEventFeed kvEvents, PoolResources resources) {
        var failures = new Throttle(resources.clock, Duration.ofMinutes(5));
        Runnable round = () -> {
            try {
                scheduler.checkProgress(stallTimeout);
                if (resources.isFleet) {
                    trimIndexes(scheduler, kvEvents.running());
                }
            } catch (RuntimeException fault) {
                if (failures.allows("round")) {
                    LOG.error("the search for stalled engines failed, and will run again", fault);
                }
            }
        };
        rounds = resources.timer.scheduleWithFixedDelay(round, PERIOD_MILLIS, PERIOD_MILLIS, TimeUnit.MILLISECONDS);
    }

    private static void trimIndexes(Scheduler scheduler, KvMetrics.@Nullable Watched precise) {
        if (precise != null) {
            precise.producer().index().trim();
            precise.tokens().trim();
        }
        synchronized (scheduler.lock()) {
            scheduler
                    .policy()
                    .ofKind(ApproxPrefixCacheProducer.class)
                    .forEach(index -> index.plugin().follow(scheduler.pool()));
        }
    }

    @Override
    public void close() {
        rounds.cancel(false);
    }
}
