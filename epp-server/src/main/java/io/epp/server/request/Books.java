package io.epp.server.request;

import io.epp.scheduling.Explainer;
import io.epp.scheduling.Lease;
import io.epp.scheduling.RequestProgress;
import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.RequestSummary.Ending;
import io.epp.scheduling.api.Usage;
import io.epp.server.decisions.RequestTrace;
import io.epp.server.metrics.RequestRecord;
import io.epp.server.recording.Recording;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** All that one pool records of one request: its progress, series, decision, span, trace line and usage. For one thread. */
final class Books {
    final PoolServices pool;
    final RequestProgress progress;
    final RequestRecord record;
    final RequestTrace trace;

    private final String requestId;
    private long weight;
    private Recording recording = Recording.NONE;

    Books(PoolServices pool, String requestId, Headers headers, long arrivedAt) {
        this.pool = pool;
        this.requestId = requestId;
        String tenant = headers.fairnessId().isEmpty() ? Admission.DEFAULT_TENANT : headers.fairnessId();
        trace = pool.decisions().begin(requestId, headers.values());
        progress = new RequestProgress(pool.scheduler(), tenant, arrivedAt);
        record = pool.metrics().begin(tenant);
    }

    /** Counts that many bytes against the pool, and refuses the request if the pool had more than its share already. */
    void claim(long bytes) throws Rejection {
        pool.share().check();
        weigh(bytes);
    }

    /** The request now holds about that many bytes. */
    void weigh(long bytes) {
        pool.share().add(bytes - weight);
        weight = bytes;
    }

    /** Gives the heap that it now keeps besides the prompt. */
    long onRead(Request request, boolean shouldHavePrompt) {
        progress.onRead(request);
        trace.onParsed(request, shouldHavePrompt);
        recording = Recording.begin(pool.recorder(), request);
        return recording.heapBytes()
                + 2L * (request.model().length() + request.cacheSalt().length());
    }

    void onTrimmed(Request trimmed) {
        progress.onRead(trimmed);
        trace.onTrimmed(trimmed);
    }

    /** Gives the headers that carry the span on to the engine. */
    Map<String, String> onPicked(Lease lease, Explainer explainer) {
        progress.onPicked(lease);
        record.onPredicted(lease.prediction());
        record.onPlaced(lease.handler(), lease.placement(), lease.skippedSplit());
        return trace.onRouted(lease, explainer.profiles());
    }

    /** Makes the summary and closes the lease. Gives what the gateway is to be told of the usage. */
    Map<String, Map<String, Object>> finish(
            Ending ending, @Nullable Usage usage, @Nullable String error, Explainer explainer, long now) {
        weigh(0);
        RequestSummary summary = progress.finish(ending, usage, error, now);
        recording.finish(summary, progress.events());
        Latency measured = progress.measured(summary);
        record.onFinished(summary, measured);
        trace.onFinished(summary, measured, explainer);
        return pool.usage().report(requestId, summary, progress);
    }
}
