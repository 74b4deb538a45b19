package io.epp.scheduling.plugins.flow;

import io.epp.scheduling.admission.Fairness;
import io.epp.scheduling.admission.Ordering;
import io.epp.scheduling.admission.UsageLimit;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.plugins.support.Require;
import java.util.List;

/** Flow control's policies. */
public final class FlowPolicies {
    public static final List<PluginType<?>> TYPES = List.of(
            PluginType.withoutParameters("fcfs-ordering-policy", () -> Ordering.FCFS),
            PluginType.withoutParameters("edf-ordering-policy", () -> Ordering.EDF),
            PluginType.withoutParameters("slo-deadline-ordering-policy", () -> Ordering.SLO_DEADLINE),
            PluginType.withoutParameters("global-strict-fairness-policy", () -> Fairness.GLOBAL_STRICT),
            PluginType.withoutParameters("round-robin-fairness-policy", () -> Fairness.ROUND_ROBIN),
            new PluginType<>("static-usage-limit-policy", Static.class, (limit, context) -> limit),
            new PluginType<>("priority-holdback-policy", Holdback.class, (limit, context) -> limit),
            PluginType.withoutParameters("soft-reflective-ceiling-policy", SoftCeiling::new));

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
}
