package io.epp.server.pool;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.admission.Admission;
import io.epp.server.metrics.FlowMetrics;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** Gives admission the thread on which queued requests are let through. It starts with the first that waits. */
final class AdmissionThread implements AutoCloseable {
    final Admission admission;

    private final FlowMetrics metrics;
    private final ScheduledExecutorService thread = new ScheduledThreadPoolExecutor(
            1, new DefaultThreadFactory("epp-flow-control", true), new ThreadPoolExecutor.DiscardPolicy());

    AdmissionThread(Scheduler scheduler, Datastore datastore, Clock clock, FlowMetrics metrics, long maxQueuedBytes) {
        this.metrics = metrics;
        admission = new Admission(scheduler, datastore, clock, this::ringIn, maxQueuedBytes);
        metrics.watch(admission);
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A plugin's fault goes to its own request.
    private void ringIn(long nanos) {
        thread.schedule(() -> metrics.timeCycle(admission::dispatch), nanos, TimeUnit.NANOSECONDS);
    }

    @Override
    public void close() {
        thread.shutdownNow();
    }
}
