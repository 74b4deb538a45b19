package io.epp.scheduling.admission;

import java.time.Duration;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A config's settings for admission.
 *
 * @param flow null without flow control
 * @param tenants for requests without a fairness header
 */
public record AdmissionPolicy(
        SaturationDetector detector,
        @Nullable Flow flow,
        @Nullable RequestIdentity tenants) {
    /** {@link Long#MAX_VALUE} for no limit. */
    public record Limits(long requests, long bytes) {}

    /** A TTL of 0 is none. {@code emptyPoolTtl} takes its place while the pool has no endpoint. */
    public record BandRules(Limits limits, Fairness fairness, Ordering ordering, Duration ttl, Duration emptyPoolTtl) {}

    public record Flow(
            Limits limits,
            UsageLimit usageLimit,
            Map<Integer, BandRules> bands,
            BandRules usual,
            BandRules usualNegative) {
        BandRules rulesOf(int priority) {
            return bands.getOrDefault(priority, priority < 0 ? usualNegative : usual);
        }
    }
}
