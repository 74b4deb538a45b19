package io.epp.sim.replay;

import java.util.Arrays;
import java.util.stream.IntStream;

/** Collects the finished requests of one run. */
final class RunResults {
    private static final double NANOS_PER_MILLI = 1e6;

    private final Scenario.Slo slo;
    private final int warmUp;
    private final double[] ttfts;
    private final int[] byEngine;
    private int missedSlo;
    private double tpotSum;
    private int withTpot;
    private long promptTokens;
    private long cachedTokens;

    RunResults(Scenario scenario) {
        slo = scenario.slo;
        warmUp = scenario.requests.size() / 5;
        ttfts = new double[scenario.requests.size() - warmUp];
        byEngine = new int[scenario.engines];
    }

    /** The time per token is NaN for an answer of one token. */
    void add(int request, int engine, long ttftNanos, double tpotNanos, int prompt, int cached) {
        if (request < warmUp) {
            return;
        }
        ttfts[request - warmUp] = (double) ttftNanos / NANOS_PER_MILLI;
        byEngine[engine]++;
        promptTokens += prompt;
        cachedTokens += cached;
        if (!Double.isNaN(tpotNanos)) {
            tpotSum += tpotNanos / NANOS_PER_MILLI;
            withTpot++;
        }
        if (ttfts[request - warmUp] > slo.ttftMillis() || tpotNanos / NANOS_PER_MILLI > slo.tpotMillis()) {
            missedSlo++;
        }
    }

    /** Once false, false for good. */
    boolean canMeetSlo() {
        return withinSlo() >= Scenario.Slo.TARGET;
    }

    Measures measures(double rate) {
        double[] sorted = Arrays.stream(ttfts).sorted().toArray();
        return new Measures(
                rate,
                withinSlo(),
                Arrays.stream(sorted).sum() / sorted.length,
                percentile(sorted, 90),
                percentile(sorted, 99),
                tpotSum / Math.max(1, withTpot),
                (double) cachedTokens / (double) promptTokens,
                (double) IntStream.of(byEngine).max().orElseThrow() * byEngine.length / sorted.length);
    }

    private double withinSlo() {
        return (double) (ttfts.length - missedSlo) / ttfts.length;
    }

    private static double percentile(double[] sorted, int percent) {
        return sorted[(int) (((long) sorted.length * percent - 1) / 100)];
    }
}
