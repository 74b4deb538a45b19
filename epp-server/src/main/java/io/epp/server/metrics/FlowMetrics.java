package io.epp.server.metrics;

import io.epp.datastore.Clock;
import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.admission.Evictions;
import io.epp.scheduling.admission.Ticket;
import io.epp.scheduling.admission.Ticket.Outcome;
import io.prometheus.metrics.core.metrics.Counter;
import io.prometheus.metrics.core.metrics.CounterWithCallback;
import io.prometheus.metrics.core.metrics.Gauge;
import io.prometheus.metrics.core.metrics.Histogram;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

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
        CounterWithCallback.builder()
                .name(PREFIX + "revocations_total")
                .help("Running requests that were evicted for a higher priority")
                .labelNames("inference_pool", "outcome")
                .callback(counter -> Stream.of(Evictions.Result.values())
                        .forEach(result -> counter.call(
                                (double) admission.evictions().results().of(result), pool, Series.lowerCase(result))))
                .register(series.registry());
        series.registry().register(new SaturationMetrics(admission, pool));
    }

    public void timeCycle(Runnable dispatch) {
        long start = clock.nanos();
        dispatch.run();
        cycles.observe(RequestRecord.seconds(clock.nanos() - start));
    }

    Ticket.Observer observerOf(RequestLabels request, long bodyBytes) {
        return new Ticket.Observer() {
            /** The labels under which the request is in the gauges; null unless it has been queued. */
            private String @Nullable [] queuedAs;

            @Override
            public void onQueued(long tookNanos) {
                String[] labels = request.current();
                queuedAs = labels;
                count(labels, 1);
                request.onceSettled(settled -> timeEnqueuing(settled, "NotYetFinalized", tookNanos));
            }

            @Override
            public void onLeft(Outcome outcome, long waitedNanos) {
                String name = nameOf(outcome);
                boolean wasQueued = queuedAs != null;
                if (queuedAs != null) {
                    count(queuedAs, -1);
                }
                request.onceSettled(labels -> {
                    // Adding 0 still creates the series, which an autoscaler would otherwise find missing.
                    count(labels, 0);
                    if (!wasQueued) {
                        timeEnqueuing(labels, name, waitedNanos);
                    }
                    waited.labelValues(RequestMetrics.with(RequestMetrics.with(labels, pool), name))
                            .observe(RequestRecord.seconds(waitedNanos));
                    outcomes.labelValues(name, labels[3], pool).inc();
                });
            }

            private void count(String[] labels, int change) {
                String[] inPool = RequestMetrics.with(labels, pool);
                size.labelValues(inPool).inc(change);
                bytes.labelValues(inPool).inc((double) (change * bodyBytes));
            }
        };
    }

    private void timeEnqueuing(String[] labels, String outcome, long nanos) {
        enqueuing.labelValues(labels[2], labels[3], outcome).observe(RequestRecord.seconds(nanos));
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
