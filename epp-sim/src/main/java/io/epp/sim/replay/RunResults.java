package io.epp.sim.replay;

import io.epp.scheduling.Named;
import io.epp.scheduling.Prediction;
import io.epp.scheduling.Telemetry;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.Usage;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Collects the finished requests of one run, and the faults of its plugins. */
final class RunResults implements Telemetry {
    private static final double NANOS_PER_MILLI = 1e6;

    private final Scenario scenario;

    private final int warmUp;
    private final DoubleSummaryStatistics firstTurnWaits = new DoubleSummaryStatistics();
    private final DoubleSummaryStatistics ttftErrors = new DoubleSummaryStatistics();
    private final DoubleSummaryStatistics tpotErrors = new DoubleSummaryStatistics();
    private final double[] ttfts;
    private final int[] byEngine;
    private final SortedSet<String> pluginFaults = new TreeSet<>();
    private final Set<String> faultyPlugins = new HashSet<>();
    private final Map<String, Long> tokensByTenant = new TreeMap<>();
    private long firstArrival = Long.MAX_VALUE;
    private long lastArrival = Long.MAX_VALUE;
    private int missedSlo;
    private int refused;
    private double tpotSum;
    private int withTpot;
    private long promptTokens;
    private long cachedTokens;

    RunResults(Scenario scenario) {
        this.scenario = scenario;

        warmUp = scenario.requests.size() / 5;
        ttfts = new double[scenario.requests.size() - warmUp];
        byEngine = new int[scenario.engines];
    }

    /** A refused request misses the SLO, and has no times. */
    void add(int request, RequestSummary summary, @Nullable Prediction prediction) {
        countForTenant(summary);
        if (request < warmUp) {
            return;
        }
        double ttft = summary.usage() == null ? Double.NaN : summary.nanosToFirstToken() / NANOS_PER_MILLI;
        ttfts[request - warmUp] = ttft;
        Usage usage = summary.usage();
        if (!scenario.workload.isLaterTurn(request)) {
            firstTurnWaits.accept(
                    (double) ((usage == null ? summary.endedAt() : summary.pickedAt()) - summary.arrivedAt())
                            / NANOS_PER_MILLI);
        }
        if (usage == null) {
            refused++;
            missedSlo++;
            return;
        }
        // The SLO holds for a response that is not streamed too, since a replay knows when each token was made.
        double tpot = usage.completionTokens() < 2
                ? Double.NaN
                : (double) (summary.lastTokenAt() - summary.firstTokenAt())
                        / (double) (usage.completionTokens() - 1)
                        / NANOS_PER_MILLI;
        byEngine[summary.targets().get(summary.targets().size() - 1).endpoint().slot()]++;
        promptTokens += usage.promptTokens();
        cachedTokens += usage.cachedTokens();
        if (!Double.isNaN(tpot)) {
            tpotSum += tpot;
            withTpot++;
        }
        if (prediction != null && summary.request().streaming() && !Double.isNaN(tpot)) {
            ttftErrors.accept(Math.abs(
                    prediction.latency().ttft() * 1e9 / (double) (summary.firstTokenAt() - summary.pickedAt()) - 1));
            tpotErrors.accept(Math.abs(prediction.latency().tpot() * 1000 / tpot - 1));
        }
        Latency targets = scenario.targetsOf(request);
        if (ttft > 1000 * targets.ttft() || tpot > 1000 * targets.tpot()) {
            missedSlo++;
        }
    }

    @Override
    public void pluginFailed(Named<?> plugin, Throwable fault) {
        if (faultyPlugins.add(plugin.name())) {
            pluginFaults.add("the plugin " + plugin.name() + " threw " + fault + ", and was skipped");
        }
    }

    /** Once false, false for good. */
    boolean canMeetSlo() {
        return withinSlo() >= Scenario.Slo.TARGET;
    }

    Measures measures(double rate) {
        double[] sorted = Arrays.stream(ttfts)
                .filter(ttft -> !Double.isNaN(ttft))
                .sorted()
                .toArray();
        int answered = Math.max(1, sorted.length);
        return new Measures(
                rate,
                withinSlo(),
                Arrays.stream(sorted).sum() / answered,
                percentile(sorted, 90),
                percentile(sorted, 99),
                tpotSum / Math.max(1, withTpot),
                (double) cachedTokens / (double) Math.max(1, promptTokens),
                (double) IntStream.of(byEngine).max().orElseThrow() * byEngine.length / answered,
                (double) refused / ttfts.length,
                List.copyOf(pluginFaults),
                firstTurnWaits.getAverage(),
                Math.max(0, firstTurnWaits.getMax()),
                ttftErrors.getAverage(),
                tpotErrors.getAverage(),
                tenantShares());
    }

    void onArrival(int request, long time) {
        if (request >= warmUp) {
            firstArrival = Math.min(firstArrival, time);
        }
    }

    /** A share is of what is picked for within one span of time, since tenants' requests wait for different times. */
    private void countForTenant(RequestSummary summary) {
        Usage usage = summary.usage();
        if (usage != null && summary.pickedAt() >= firstArrival && summary.pickedAt() <= lastArrival) {
            tokensByTenant.merge(summary.tenant(), usage.promptTokens() + usage.completionTokens(), Long::sum);
        }
    }

    /** What is served after this only empties the queues, so it does not count for the tenants' shares. */
    void onLastArrival(long time) {
        lastArrival = time;
    }

    private Map<String, Double> tenantShares() {
        double total = (double)
                tokensByTenant.values().stream().mapToLong(Long::longValue).sum();
        Map<String, Double> shares = new TreeMap<>();
        tokensByTenant.forEach((tenant, tokens) -> shares.put(tenant, (double) tokens / total));
        return shares;
    }

    private double withinSlo() {
        return (double) (ttfts.length - missedSlo) / ttfts.length;
    }

    private static double percentile(double[] sorted, int percent) {
        return sorted.length == 0 ? 0 : sorted[(int) (((long) sorted.length * percent - 1) / 100)];
    }
}
