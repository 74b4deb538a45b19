package io.epp.server.request;

import io.epp.scheduling.admission.Ticket;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** Passes flow control's news of one request on to the series, and an eviction to the front. */
final class FlowNews implements Ticket.Observer {
    private final Ticket.Observer series;
    private final Runnable onEvicted;
    private volatile long waitedNanos = -1;

    FlowNews(Ticket.Observer series, Runnable onEvicted) {
        this.series = series;
        this.onEvicted = onEvicted;
    }

    @Override
    public void onQueued(long tookNanos) {
        series.onQueued(tookNanos);
    }

    @Override
    public void onLeft(Ticket.Outcome outcome, long waited) {
        waitedNanos = waited;
        series.onLeft(outcome, waited);
    }

    @Override
    public void onEvicted() {
        onEvicted.run();
    }

    /** Those response headers, and the time waited if the request went through flow control. */
    Map<String, String> addedTo(Map<String, String> headers) {
        if (waitedNanos < 0) {
            return headers;
        }
        Map<String, String> all = new HashMap<>(headers);
        all.put(Headers.QUEUE_DURATION, Long.toString(TimeUnit.NANOSECONDS.toMillis(waitedNanos)));
        return all;
    }
}
