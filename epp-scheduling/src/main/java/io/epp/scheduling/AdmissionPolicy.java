package io.epp.scheduling;

import io.epp.scheduling.api.Fairness;
import io.epp.scheduling.api.Ordering;
import io.epp.scheduling.api.SaturationDetector;
import io.epp.scheduling.api.TenantIdentity;
import io.epp.scheduling.api.UsageLimit;
import java.time.Duration;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A config's settings for admission.
 *
 * @param flow null without flow control
 * @param tenants finds the tenant of requests without a fairness header
 */
public record AdmissionPolicy(
        Named<SaturationDetector> detector,
        @Nullable Flow flow,
        @Nullable Named<TenantIdentity> tenants) {
    /** {@link Long#MAX_VALUE} for no limit. */
    public record Limits(long requests, long bytes) {
        public static final Limits NONE = new Limits(Long.MAX_VALUE, Long.MAX_VALUE);
        public static final Limits OF_A_BAND = new Limits(5000, 1_000_000_000);
    }

    /** A TTL of 0 is none. {@code emptyPoolTtl} takes its place while the pool has no endpoint. */
    public record BandRules(
            Limits limits, Named<Fairness> fairness, Named<Ordering> ordering, Duration ttl, Duration emptyPoolTtl) {}

    public record Flow(
            Limits limits,
            Named<UsageLimit> usageLimit,
            Map<Integer, BandRules> bands,
            BandRules usual,
            BandRules usualNegative,
            boolean evicts) {
        public BandRules rulesOf(int priority) {
            return bands.getOrDefault(priority, priority < 0 ? usualNegative : usual);
        }
    }
}
