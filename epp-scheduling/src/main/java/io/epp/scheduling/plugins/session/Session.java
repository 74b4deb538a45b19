package io.epp.scheduling.plugins.session;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.Usage;
import org.jspecify.annotations.Nullable;

/** One conversation of many turns. The times are on the picker's clock. */
final class Session {
    final long firstSeenAt;
    long lastSeenAt;
    int turns;
    int running;
    int completed;
    long inputTokens;
    long outputTokens;
    long lastTotalTokens;

    /** The prompts of its running turns. */
    long runningTokens;

    /** The hashes by which its next turn is known, if no header names it. */
    long[] marks = {};

    /** Where its last turn went. */
    @Nullable
    Endpoint home;

    Session(long now) {
        firstSeenAt = now;
        lastSeenAt = now;
    }

    /** The KV cache that it needs. */
    long tokens() {
        return Math.max(lastTotalTokens, runningTokens);
    }

    void onTurnBegun(Cycle cycle, Endpoint endpoint) {
        turns++;
        running++;
        runningTokens += cycle.request().prompt().tokens();
        home = endpoint;
        lastSeenAt = cycle.now();
    }

    /** It comes before the turn's end, unless the turn moves to another endpoint. */
    void onSummary(RequestSummary summary) {
        lastSeenAt = summary.endedAt();
        if (summary.ending() == RequestSummary.Ending.COMPLETED && summary.status() < 400) {
            Usage usage = summary.usage();
            long input = usage != null && usage.promptTokens() > 0
                    ? usage.promptTokens()
                    : summary.request().prompt().tokens();
            long output = usage == null ? 0 : Math.max(0, usage.completionTokens());
            completed++;
            inputTokens += input;
            outputTokens += output;
            lastTotalTokens = input + output;
        }
    }

    void onTurnEnded(Cycle cycle) {
        running--;
        runningTokens -= cycle.request().prompt().tokens();
    }
}
