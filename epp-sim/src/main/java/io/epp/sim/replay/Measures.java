package io.epp.sim.replay;

import java.util.List;
import java.util.Map;

/**
 * One policy at one rate, leaving out the first fifth of the requests, which warms the caches. Times are in
 * milliseconds.
 *
 * @param rate requests a second for each engine
 * @param withinSlo the share of requests that met both limits
 * @param tpot the mean over requests of the time for each token after the first
 * @param hitRate the share of prompt tokens that were cached
 * @param imbalance the busiest engine's requests over the mean
 * @param refused the share of requests that were turned away, which the times leave out
 * @param pluginFaults the first fault of each plugin that threw
 * @param waitMean the time in the picker before the pick. In a closed loop, only each session's first turn counts
 * @param ttftPredictionError the mean of the predictions' absolute errors, each as a share of the actual time; 0 without any
 * @param tenantShares of the prompt and answer tokens that were served
 */
public record Measures(
        double rate,
        double withinSlo,
        double ttftMean,
        double ttftP90,
        double ttftP99,
        double tpot,
        double hitRate,
        double imbalance,
        double refused,
        List<String> pluginFaults,
        double waitMean,
        double waitMax,
        double ttftPredictionError,
        double tpotPredictionError,
        Map<String, Double> tenantShares) {}
