package io.epp.server.request;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.admission.Admission;
import io.epp.server.decisions.DecisionLog;
import io.epp.server.metrics.RequestMetrics;
import io.epp.server.recording.TraceRecorder;
import io.epp.server.tls.EngineAccess;
import io.epp.server.tokens.Tokenizing;
import io.epp.server.usage.UsageReporter;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What the requests of one pool share. Any thread may use it.
 *
 * @param tokens gives null unless there is a precise index
 * @param recorder null unless a trace is being recorded
 */
public record PoolServices(
        Scheduler scheduler,
        Interpreter interpreter,
        Admission admission,
        Supplier<@Nullable Tokenizing> tokens,
        RequestMetrics metrics,
        DecisionLog decisions,
        @Nullable TraceRecorder recorder,
        UsageReporter usage,
        Crowding.Share share,
        Lessons lessons,
        Supplier<EngineAccess> access) {

    /** Hears what answers show of the engines' state. */
    public interface Lessons {
        /** That endpoint has stored the response with that id. */
        default void onStored(String id, Endpoint endpoint) {}

        /** An engine has answered 404 to a request that named a model. */
        default void onModelNotFound() {}
    }
}
