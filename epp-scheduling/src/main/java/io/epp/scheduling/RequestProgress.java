package io.epp.scheduling;

import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.RequestSummary.Ending;
import io.epp.scheduling.api.Usage;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Follows one request to its {@link RequestSummary}. Both fronts and the replay use it, so all three measure alike. The
 * times are on the picker's clock. For one thread.
 */
public final class RequestProgress {
    private final Scheduler scheduler;
    private final long arrivedAt;
    private String tenant;
    private Request request = Request.OPAQUE;
    private @Nullable Lease lease;
    private long firstTokenAt = RequestSummary.NEVER;
    private long lastTokenAt = RequestSummary.NEVER;
    private long status;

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
        request = picked.request();
    }

    public void onStatus(long code) {
        status = code;
    }

    public boolean hasOutput() {
        return firstTokenAt != RequestSummary.NEVER;
    }

    /** Notes a token, or a chunk of them. Gives the time since the one before, or for the first since the arrival. */
    public long onOutput(long now) {
        long since = hasOutput() ? lastTokenAt : arrivedAt;
        firstTokenAt = hasOutput() ? firstTokenAt : now;
        lastTokenAt = now;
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
}
