package io.epp.sim.calibration;

import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** Fits a few coefficients, none of them negative, so that the squares of the relative errors have the least sum. */
final class LeastSquares {
    /** A column of which less than this share is left by the earlier ones tells nothing that they do not. */
    private static final double MIN_PIVOT = 1e-10;

    /** A measured value above 0, and what each coefficient is multiplied by to predict it. */
    @SuppressWarnings("ArrayRecordComponent") // These are never compared.
    record Observation(double[] counts, double value) {
        double relativeError(double[] coefficients) {
            return IntStream.range(0, counts.length)
                                    .mapToDouble(i -> counts[i] * coefficients[i])
                                    .sum()
                            / value
                    - 1;
        }
    }

    private LeastSquares() {}

    /** The best fit leaves some coefficients at 0 and is unconstrained in the rest, so this tries every such choice. */
    static double[] fit(List<Observation> observations) {
        int size = observations.get(0).counts().length;
        double[] best = new double[size];
        for (int choice = 1; choice < 1 << size; choice++) {
            int mask = choice;
            int[] free =
                    IntStream.range(0, size).filter(i -> (mask >> i & 1) == 1).toArray();
            double[] tried = unconstrained(observations, free, size);
            if (Arrays.stream(tried).allMatch(value -> value >= 0)
                    && loss(observations, tried) < loss(observations, best)) {
                best = tried;
            }
        }
        return best;
    }

    private static double loss(List<Observation> observations, double[] coefficients) {
        return observations.stream()
                .mapToDouble(observation -> Math.pow(observation.relativeError(coefficients), 2))
                .sum();
    }

    /** Solves the normal equations by Gauss-Jordan elimination. Gives all zeros if the free columns are dependent. */
    private static double[] unconstrained(List<Observation> observations, int[] free, int size) {
        int last = free.length;
        double[][] rows = new double[last][last + 1];
        for (Observation observation : observations) {
            for (int i = 0; i < last; i++) {
                double scaled = observation.counts()[free[i]] / observation.value();
                for (int j = 0; j < last; j++) {
                    rows[i][j] += scaled * observation.counts()[free[j]] / observation.value();
                }
                rows[i][last] += scaled;
            }
        }
        double[] diagonal =
                IntStream.range(0, last).mapToDouble(i -> rows[i][i]).toArray();
        double[] coefficients = new double[size];
        for (int pivot = 0; pivot < last; pivot++) {
            if (rows[pivot][pivot] <= MIN_PIVOT * diagonal[pivot]) {
                return coefficients;
            }
            for (int i = 0; i < last; i++) {
                double factor = i == pivot ? 0 : rows[i][pivot] / rows[pivot][pivot];
                for (int j = pivot; j <= last; j++) {
                    rows[i][j] -= factor * rows[pivot][j];
                }
            }
        }
        for (int i = 0; i < last; i++) {
            coefficients[free[i]] = rows[i][last] / rows[i][i];
        }
        return coefficients;
    }
}
