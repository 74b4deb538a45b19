package io.epp.server.metrics;

import io.epp.datastore.Clock;
import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.admission.Ticket;
import io.epp.scheduling.admission.Ticket.Outcome;
import io.prometheus.metrics.core.metrics.Counter;
import io.prometheus.metrics.core.metrics.Gauge;
import io.prometheus.metrics.core.metrics.GaugeWithCallback;
import io.prometheus.metrics.core.metrics.Histogram;

/** Flow control's series, under the Go pickers' names. */
public final class FlowMetrics {
    private static final String PREFIX = Series.GO_PREFIX + "flow_control_";

    private final Series series;
    private final Clock clock;
    private final String pool;
    private final Gauge size;
    private final Gauge bytes;
    private final Histogram waited;
    private final Histogram enqueuing;
    private final Histogram cycles;
    private final Counter outcomes;

    FlowMetrics(Series series, Clock clock, String pool) {
        this.series = series;
        this.clock = clock;
        this.pool = pool;
        String[] labels = {"model_name", "target_model_name", "fairness_id", "priority", "inference_pool"};
        double[] quick = Buckets.steps(.0001, .1);
        size = series.gauge(PREFIX + "queue_size", "Requests waiting in flow control", labels);
        bytes = series.gauge(PREFIX + "queue_bytes", "Their bodies' size", labels);
        waited = series.histogram(
                PREFIX + "request_queue_duration_seconds",
                "Time in flow control",
                Buckets.steps(.0001, 60),
                RequestMetrics.with(labels, "outcome"));
        enqueuing = series.histogram(
                PREFIX + "request_enqueue_duration_seconds",
                "Time to queue, pass or refuse a request",
                quick,
                "fairness_id",
                "priority",
                "outcome");
        cycles = series.histogram(
                PREFIX + "dispatch_cycle_duration_seconds", "Time for one round of dispatching", quick);
        outcomes = series.counter(
                PREFIX + "requests_total",
                "Requests that have left flow control",
                "outcome",
                "priority",
                "inference_pool");
    }

    public void watch(Admission admission) {
        GaugeWithCallback.builder()
                .name(PREFIX + "pool_saturation")
                .help("At 1, requests are queued or shed")
                .labelNames("inference_pool")
                .callback(gauge -> gauge.call(admission.saturation(), pool))
                .register(series.registry());
    }

    public void timeCycle(Runnable dispatch) {
        long start = clock.nanos();
        dispatch.run();
        cycles.observe(RequestRecord.seconds(clock.nanos() - start));
    }

    /** The labels are the request's model, target model, fairness id and priority. */
    Ticket.Observer observerOf(String[] request, long bodyBytes) {
        String[] labels = RequestMetrics.with(request, pool);
        return new Ticket.Observer() {
            private boolean queued;

            @Override
            public void onQueued(long tookNanos) {
                queued = true;
                count(1);
                timeEnqueuing("NotYetFinalized", tookNanos);
            }

            @Override
            public void onLeft(Outcome outcome, long waitedNanos) {
                String name = nameOf(outcome);
                // Adding 0 still creates the series, which an autoscaler would otherwise find missing.
                count(queued ? -1 : 0);
                if (!queued) {
                    timeEnqueuing(name, waitedNanos);
                }
                waited.labelValues(RequestMetrics.with(labels, name)).observe(RequestRecord.seconds(waitedNanos));
                outcomes.labelValues(name, request[3], pool).inc();
            }

            private void count(int change) {
                size.labelValues(labels).inc(change);
                bytes.labelValues(labels).inc((double) (change * bodyBytes));
            }

            private void timeEnqueuing(String outcome, long nanos) {
                enqueuing.labelValues(request[2], request[3], outcome).observe(RequestRecord.seconds(nanos));
            }
        };
    }

    private static String nameOf(Outcome outcome) {
        return switch (outcome) {
            case DISPATCHED -> "Dispatched";
            case REJECTED_CAPACITY -> "RejectedCapacity";
            case REJECTED_NO_ENDPOINTS -> "RejectedNoEndpoints";
            case EVICTED_OTHER -> "EvictedOther";
            case EVICTED_TTL -> "EvictedTTL";
            case EVICTED_NO_ENDPOINTS -> "EvictedNoEndpoints";
            case EVICTED_CONTEXT_CANCELLED -> "EvictedContextCancelled";
        };
    }
}
