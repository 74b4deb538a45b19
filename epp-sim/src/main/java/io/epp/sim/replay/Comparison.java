package io.epp.sim.replay;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.DoublePredicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Several policies on one scenario.
 *
 * @param rate at which the policies' latencies are compared, in requests a second for each engine
 */
public record Comparison(
        String workload, int engines, int requests, long seed, Scenario.Slo slo, double rate, List<Row> rows) {

    private static final double MIN_RATE = 1.0 / 64;
    private static final double MAX_RATE = 4096;
    private static final double PRECISION = 1.005;
    private static final double COMPARED_SHARE = 0.9;
    private static final int CURVE_POINTS = 11;

    /**
     * One policy's results.
     *
     * @param capacity the highest rate that meets the SLO; 0 if none does
     * @param curve at rising rates, the same for every policy, up to the first one well past its capacity
     */
    public record Row(String policy, boolean baseline, double capacity, Measures atRate, List<Measures> curve) {}

    /**
     * Uses every core; the result does not depend on how many there are.
     *
     * @param rate null for nine tenths of the best baseline's capacity or, without baselines, the best policy's
     * @param onRun told, on any thread, as each run starts
     * @throws IllegalArgumentException if a contender's config is invalid
     */
    public static Comparison of(
            Scenario scenario,
            List<Contender> contenders,
            @Nullable Double rate,
            boolean withCurves,
            Consumer<String> onRun) {
        double[] capacities = contenders.parallelStream()
                .mapToDouble(contender -> highestPassing(tried -> {
                    onRun.accept(describe(scenario, contender, tried));
                    return Replay.meetsSlo(scenario, contender, tried);
                }))
                .toArray();
        double best = MIN_RATE;
        double bestBaseline = 0;
        for (int i = 0; i < capacities.length; i++) {
            best = Math.max(best, capacities[i]);
            bestBaseline = Math.max(bestBaseline, contenders.get(i).baseline() ? capacities[i] : 0);
        }
        double compared = rate != null ? rate : COMPARED_SHARE * (bestBaseline > 0 ? bestBaseline : best);
        double curveStep = best / (CURVE_POINTS - 1);
        List<Row> rows = IntStream.range(0, capacities.length)
                .parallel()
                .mapToObj(i -> {
                    Contender contender = contenders.get(i);
                    onRun.accept(describe(scenario, contender, compared));
                    return new Row(
                            contender.name(),
                            contender.baseline(),
                            capacities[i],
                            Replay.measure(scenario, contender, compared),
                            withCurves ? curve(scenario, contender, curveStep, onRun) : List.of());
                })
                .toList();
        return new Comparison(
                scenario.workload.name(),
                scenario.engines,
                scenario.requests.size(),
                scenario.seed,
                scenario.slo,
                compared,
                rows);
    }

    /** How long the arrivals last at the highest capacity found. In a short run an overload has no time to show. */
    public double secondsAtCapacity() {
        return requests
                / (engines * rows.stream().mapToDouble(Row::capacity).max().orElseThrow());
    }

    /** Brackets the limit by doubling or halving from 1, then bisects. */
    static double highestPassing(DoublePredicate passes) {
        double low = 0;
        double high = Double.POSITIVE_INFINITY;
        double rate = 1;
        while (high > low * PRECISION && rate >= MIN_RATE && rate <= MAX_RATE) {
            if (passes.test(rate)) {
                low = rate;
            } else {
                high = rate;
            }
            rate = low == 0 ? high / 2 : Double.isInfinite(high) ? low * 2 : Math.sqrt(low * high);
        }
        return low;
    }

    private static List<Measures> curve(Scenario scenario, Contender contender, double step, Consumer<String> onRun) {
        List<Measures> points = new ArrayList<>();
        do {
            double rate = step * (points.size() + 1);
            onRun.accept(describe(scenario, contender, rate));
            points.add(Replay.measure(scenario, contender, rate));
        } while (points.size() < CURVE_POINTS && points.get(points.size() - 1).withinSlo() > 0.5);
        return points;
    }

    private static String describe(Scenario scenario, Contender contender, double rate) {
        return "%s on %d engines: %s at %.2f requests/s each"
                .formatted(scenario.workload.name(), scenario.engines, contender.name(), rate);
    }
}
