package io.epp.server.pool;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.support.Throttle;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.admission.Admission;
import io.epp.server.metrics.FlowMetrics;
import java.time.Duration;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Lets a pool's queued requests through, on the given thread. */
final class AdmissionThread implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(AdmissionThread.class);

    final Admission admission;

    private final FlowMetrics metrics;
    private final Throttle failures;
    private final ScheduledExecutorService thread;

    AdmissionThread(
            Scheduler scheduler,
            Datastore datastore,
            Clock clock,
            FlowMetrics metrics,
            long maxQueuedBytes,
            ScheduledExecutorService thread) {
        this.thread = thread;
        this.metrics = metrics;
        failures = new Throttle(clock, Duration.ofMinutes(1));
        admission = new Admission(scheduler, datastore, clock, this::ringIn, maxQueuedBytes);
        metrics.watch(admission);
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The task logs its own failure.
    private void ringIn(long nanos) {
        thread.schedule(this::dispatch, nanos, TimeUnit.NANOSECONDS);
    }

    private void dispatch() {
        try {
            metrics.timeCycle(admission::dispatch);
        } catch (RuntimeException | Error fault) {
            if (failures.allows("dispatch")) {
                LOG.error("flow control failed while admitting queued requests, and will try again", fault);
            }
        }
    }

    @Override
    public void close() {
        admission.detach();
    }
}
