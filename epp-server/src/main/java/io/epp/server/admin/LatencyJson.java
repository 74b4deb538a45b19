package io.epp.server.admin;

import io.epp.scheduling.api.Latency;
import io.epp.server.decisions.DecisionLog;
import io.epp.server.decisions.LatencyWindow;
import io.epp.server.pool.Pool;
import org.jspecify.annotations.Nullable;

/** A pool's latency over the last minute, as {@code /debug/latency} gives it. */
record LatencyJson(Time ttft, Time tpot) {
    /** The targets are those of the recent answers. If none had a target, they are the flag's. */
    record Time(
            long answers,
            @Nullable Double p50Seconds,
            @Nullable Double p95Seconds,
            @Nullable Double lowestTargetSeconds,
            @Nullable Double highestTargetSeconds,
            long withTarget,
            long missed) {
        static Time of(LatencyWindow.Summary recent, double byFlag) {
            boolean hasTargets = !Double.isNaN(recent.lowestTarget());
            return new Time(
                    recent.answers(),
                    Json.number(recent.p50()),
                    Json.number(recent.p95()),
                    Json.number(hasTargets ? recent.lowestTarget() : byFlag),
                    Json.number(hasTargets ? recent.highestTarget() : byFlag),
                    recent.withTarget(),
                    recent.missed());
        }
    }

    static LatencyJson of(Pool pool, Latency byFlags) {
        DecisionLog log = pool.services().decisions();
        long now = pool.view().clock().nanos();
        return new LatencyJson(
                Time.of(log.ttft().summary(now), byFlags.ttft()),
                Time.of(log.tpot().summary(now), byFlags.tpot()));
    }
}
