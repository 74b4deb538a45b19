package io.epp.scheduling;

import io.epp.scheduling.api.AnswerProgress;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.RequestSummary.Ending;
import io.epp.scheduling.api.Usage;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Follows one request to its {@link RequestSummary}. Both fronts and the replay use it, so all three measure alike. The
 * times are on the picker's clock. One thread writes it, and plugins read its {@link AnswerProgress}.
 */
public final class RequestProgress implements AnswerProgress {
    private final Scheduler scheduler;
    private final long arrivedAt;
    private String tenant;
    private Request request = Request.OPAQUE;
    private @Nullable Lease lease;
    private volatile int events;
    private volatile long firstTokenAt = RequestSummary.NEVER;
    private volatile long lastTokenAt = RequestSummary.NEVER;
    private long status;
    private long bytes;
    private volatile boolean isPartial;

    public RequestProgress(Scheduler scheduler, String tenant, long arrivedAt) {
        this.scheduler = scheduler;
        this.tenant = tenant;
        this.arrivedAt = arrivedAt;
    }

    public void onRead(Request read) {
        request = read;
    }

    /** Takes the tenant that flow control has given the request, unless that is empty. */
    public void onTenant(String queuedAs) {
        tenant = queuedAs.isEmpty() ? tenant : queuedAs;
    }

    /** A later lease takes the place of an earlier one. */
    public void onPicked(Lease picked) {
        lease = picked;
        picked.follow(this);
        request = picked.request();
    }

    public void onStatus(long code) {
        status = code;
    }

    public void onBytes(int more) {
        bytes += more;
    }

    /** Read it only once the request has ended. */
    @Override
    public long bytes() {
        return bytes;
    }

    /** The rest of the answer was not shown. It had that many bytes, and about that many events. */
    public void onUnseen(long moreBytes, long moreEvents) {
        isPartial = true;
        bytes += moreBytes;
        events = (int) Math.min(Integer.MAX_VALUE, events + moreEvents);
    }

    @Override
    public boolean isPartial() {
        return isPartial;
    }

    public boolean hasOutput() {
        return firstTokenAt != RequestSummary.NEVER;
    }

    @Override
    public int events() {
        return events;
    }

    @Override
    public long firstAt() {
        return firstTokenAt;
    }

    @Override
    public long lastAt() {
        return lastTokenAt;
    }

    /** Notes a chunk of output that ends that many events. Gives the time since the one before, or for the first since the arrival. */
    @SuppressWarnings("NonAtomicVolatileUpdate") // One thread writes.
    public long onOutput(long now, int moreEvents) {
        long since = hasOutput() ? lastTokenAt : arrivedAt;
        if (!hasOutput()) {
            firstTokenAt = now;
        }
        lastTokenAt = now;
        events += moreEvents;
        return now - since;
    }

    /** Makes the summary, tells the plugins of it, and closes the lease. Call it once. */
    public RequestSummary finish(Ending ending, @Nullable Usage usage, @Nullable String error, long now) {
        var summary = new RequestSummary(
                request,
                tenant,
                arrivedAt,
                lease == null ? RequestSummary.NEVER : lease.pickedAt(),
                firstTokenAt,
                lastTokenAt,
                now,
                lease == null ? List.of() : lease.targets(),
                status,
                usage,
                ending,
                error);
        if (lease == null) {
            scheduler.reportUnplaced(summary);
        } else {
            lease.finish(summary);
        }
        return summary;
    }

    /** The answer's times from the pick on, to compare with a prediction. Without the engine's count, an event stands for a token. */
    public Latency measured(RequestSummary summary) {
        if (summary.ending() != RequestSummary.Ending.COMPLETED || summary.status() >= 400 || !hasOutput()) {
            return Latency.NONE;
        }
        double byEvents = summary.usage() == null && request.streaming() && events > 1 && !isPartial
                ? (double) (lastTokenAt - firstTokenAt) / (events - 1)
                : Double.NaN;
        return new Latency((double) (firstTokenAt - summary.pickedAt()) / 1e9, summary.nanosPerToken() / 1e9)
                .or(new Latency(Double.NaN, byEvents / 1e9));
    }
}
