package io.epp.server.request;

import io.epp.datastore.Clock;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.admission.Admission;
import io.epp.server.decisions.DecisionLog;
import io.epp.server.metrics.RequestMetrics;
import io.epp.server.recording.TraceRecorder;
import io.epp.server.tokens.Tokenizing;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What all requests share. Any thread may begin an exchange.
 *
 * @param tokens gives null unless there is a precise index
 * @param recorder null unless a trace is being recorded
 */
public record PoolServices(
        Scheduler scheduler,
        Interpreter interpreter,
        Admission admission,
        Supplier<@Nullable Tokenizing> tokens,
        BodyLimits limits,
        RequestMetrics metrics,
        DecisionLog decisions,
        @Nullable TraceRecorder recorder,
        Clock clock) {

    public Exchange begin(Headers request) {
        return new Exchange(this, request);
    }
}
