package io.epp.sim.calibration;

import io.epp.sim.calibration.LeastSquares.Observation;
import io.epp.sim.engine.EngineModel;
import java.util.ArrayList;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Map;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;

/**
 * The simulated engine that comes closest to the measured one.
 *
 * @param requestNanos what a request takes outside the engine's steps, as in HTTP. The simulated engine has no such cost.
 */
public record Fit(EngineModel model, double requestNanos, Miss prefill, Miss decode) {
    /** Its doubles are all 0.5, the middle of a step's noise. */
    private static final RandomGenerator NO_NOISE = () -> Long.MIN_VALUE;

    /** How far the fitted times are from the measured ones, as shares of those. */
    public record Miss(double mean, double worst) {
        private static Miss of(List<Observation> observations, double[] constants) {
            DoubleSummaryStatistics errors = observations.stream()
                    .mapToDouble(observation -> Math.abs(observation.relativeError(constants)))
                    .summaryStatistics();
            return new Miss(errors.getAverage(), errors.getMax());
        }
    }

    /**
     * A batch's time is linear in the four constants. What each is multiplied by comes from running the simulated engine
     * itself, so the fit follows its chunking of prefills and its limits.
     *
     * @param sizes gives all but the step times
     */
    static Fit of(EngineModel sizes, Map<Batch, Batch.Times> measured) {
        List<Observation> prefills = new ArrayList<>();
        List<Observation> decodes = new ArrayList<>();
        measured.forEach((batch, times) -> {
            double[] prefill = {0, 0, 0, 0, 1};
            double[] decode = new double[prefill.length];
            for (int constant = 0; constant < 4; constant++) {
                // A step cannot take no time, so the later runs count the steps too.
                double[] unit = {1, 0, 0, 0};
                unit[constant] = 1;
                Batch.Times counted = batch.simulate(withTimes(sizes, unit), NO_NOISE);
                prefill[constant] = counted.prefill() - prefill[0];
                decode[constant] = counted.decode() - decode[0];
            }
            prefills.add(new Observation(prefill, Math.max(1, times.prefill())));
            decodes.add(new Observation(decode, Math.max(1, times.decode())));
        });
        double[] constants = LeastSquares.fit(
                Stream.concat(prefills.stream(), decodes.stream()).toList());
        return new Fit(
                withTimes(sizes, constants), constants[4], Miss.of(prefills, constants), Miss.of(decodes, constants));
    }

    private static EngineModel withTimes(EngineModel sizes, double[] nanos) {
        return new EngineModel(
                Math.max(1, nanos[0]),
                nanos[1],
                nanos[2],
                nanos[3],
                sizes.kvTokens(),
                sizes.cpuTokens(),
                sizes.maxModelTokens(),
                sizes.maxStepTokens(),
                sizes.maxSequences());
    }
}
