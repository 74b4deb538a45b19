package io.epp.server.metrics;

import io.epp.datastore.Clock;
import io.epp.datastore.support.Tally;
import io.grpc.Status;
import io.prometheus.metrics.core.metrics.Counter;
import io.prometheus.metrics.core.metrics.Gauge;
import io.prometheus.metrics.core.metrics.Histogram;

/** The series about ext-proc streams. */
public final class StreamMetrics {
    /** What did not come for a response of the two-filter set-up. */
    public enum Unjoined {
        FIRST_TOKEN,
        ACCESS_LOG
    }

    private final Tally<Unjoined> unjoined = new Tally<>(Unjoined.class);
    private final Clock clock;
    private final Gauge open;
    private final Counter closed;
    private final io.micrometer.core.instrument.Counter localReplies;
    private final Histogram duration;

    StreamMetrics(Series series, Clock clock) {
        this.clock = clock;
        open = series.gauge(Series.GO_PREFIX + "extproc_streams_inflight", "Open ext-proc streams");
        closed = series.counter(Series.GO_PREFIX + "extproc_streams_total", "Ended ext-proc streams", "code");
        localReplies = series.ownCounter(
                "epp_local_replies_total", "Answers that the gateway gave before any pick, which passed untouched");
        duration = series.histogram(
                Series.GO_PREFIX + "extproc_stream_duration_seconds",
                "Life of an ext-proc stream",
                Buckets.latency(3600));
    }

    /** Counts a new stream, and returns the time to pass to {@link #onClosed}. */
    public long onOpened() {
        open.inc();
        return clock.nanos();
    }

    public Tally<Unjoined> unjoined() {
        return unjoined;
    }

    public void onLocalReply() {
        localReplies.increment();
    }

    public void onClosed(long openedAt, Status.Code code) {
        open.dec();
        closed.labelValues(code == Status.Code.OK ? "OK" : "Canceled").inc();
        duration.observe(RequestRecord.seconds(clock.nanos() - openedAt));
    }
}
