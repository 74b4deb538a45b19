package io.epp.scheduling.plugins.flow;

import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Fairness;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.Ordering;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.Trait;
import io.epp.scheduling.api.UsageLimit;
import io.epp.scheduling.plugins.support.Require;
import java.time.Duration;
import java.util.List;
import java.util.NavigableSet;
import java.util.Objects;
import java.util.Set;

/** The built-in ordering, fairness and usage limit policies. */
public final class FlowPolicies {
    public static final List<PluginType<?>> TYPES = List.of(
            PluginType.withoutParameters("fcfs-ordering-policy", () -> (Ordering) (request, arrival, ttl) -> 0),
            PluginType.withoutParameters(
                    "edf-ordering-policy", () -> (Ordering) (request, arrival, ttl) -> expiry(arrival, ttl)),
            PluginType.withoutParameters("slo-deadline-ordering-policy", SloDeadline::new),
            PluginType.withoutParameters("global-strict-fairness-policy", OneQueue::new),
            PluginType.withoutParameters("round-robin-fairness-policy", RoundRobin::new),
            new PluginType<>("static-usage-limit-policy", Static.class, (limit, context) -> limit),
            new PluginType<>("priority-holdback-policy", Holdback.class, (limit, context) -> limit),
            PluginType.withoutParameters("soft-reflective-ceiling-policy", SoftCeiling::new));

    private static final long LAST = Long.MAX_VALUE;

    /** Ignores tenants, so the ordering policy alone decides. */
    private static final class OneQueue implements Fairness {
        @Override
        public String queueOf(String tenant) {
            return "";
        }

        @Override
        public String next(int priority, NavigableSet<String> waiting, String lastServed) {
            return waiting.first();
        }
    }

    private static final class RoundRobin implements Fairness {
        @Override
        public String next(int priority, NavigableSet<String> waiting, String lastServed) {
            return Objects.requireNonNullElse(waiting.higher(lastServed), waiting.first());
        }
    }

    record Static(@Default("1") double threshold) implements UsageLimit {
        Static {
            Require.atLeast("threshold", threshold, 0);
        }

        @Override
        public boolean isOpen(double saturation, int band, List<Integer> priorities) {
            return saturation < threshold;
        }
    }

    enum Shape {
        LINEAR
    }

    enum Domain {
        RANK,
        VALUE
    }

    record Holdback(
            double minCeiling,
            @Default("1") double maxCeiling,
            @Default("linear") Shape shape,
            @Default("rank") Domain domain)
            implements UsageLimit {
        Holdback {
            Require.between("minCeiling", minCeiling, 0, maxCeiling);
        }

        @Override
        public boolean isOpen(double saturation, int band, List<Integer> priorities) {
            int last = priorities.size() - 1;
            double top = priorities.get(0);
            double depth = last == 0
                    ? 0
                    : domain == Domain.RANK
                            ? (double) band / last
                            : (top - priorities.get(band)) / (top - priorities.get(last));
            return saturation < maxCeiling - depth * (maxCeiling - minCeiling);
        }
    }

    private static final class SoftCeiling implements UsageLimit {
        private long closedTurns;

        @Override
        public boolean isOpen(double saturation, int band, List<Integer> priorities) {
            if (saturation >= 1) {
                return false;
            }
            return band == 0
                    || saturation < 1 - band * saturation / (priorities.size() - 1)
                    || ++closedTurns % Math.max(1, Math.round(saturation / (1 - saturation))) == 0;
        }
    }

    private FlowPolicies() {}

    private static long expiry(long arrival, Duration ttl) {
        return ttl.isZero() ? LAST : arrival + Math.min(ttl.toNanos(), LAST / 2);
    }

    private static final class SloDeadline implements Ordering {
        @Override
        public Set<Trait> traits() {
            return Set.of(Trait.READS_LATENCY_TARGETS);
        }

        @Override
        public long rank(Request request, long arrival, Duration ttl) {
            double target = Latency.targetsOf(request).ttft();
            return Double.isNaN(target) ? LAST : arrival + Math.round(target * 1e9);
        }
    }
}
