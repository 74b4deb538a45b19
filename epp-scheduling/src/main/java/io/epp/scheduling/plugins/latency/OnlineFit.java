package io.epp.scheduling.plugins.latency;

import java.util.Arrays;

/**
 * A linear model that follows its samples, by normalised least mean squares. Every feature is a time in seconds, so each step
 * corrects a share of the relative error.
 */
final class OnlineFit {
    private static final double STEP = 0.1;

    /** As a share of the prediction. */
    private static final double MOST_ERROR = 0.2;

    private final double[] weights;

    OnlineFit(double... firstWeights) {
        weights = firstWeights.clone();
    }

    /** It is never less than a tenth of the first feature. */
    double predict(double[] features) {
        double sum = 0;
        for (int i = 0; i < weights.length; i++) {
            sum += weights[i] * features[i];
        }
        return Math.max(features[0] / 10, sum);
    }

    /** Times have a long tail, so large errors are cut down. The fit then follows the median rather than the mean. */
    void learn(double[] features, double actual) {
        double predicted = predict(features);
        double error = Math.max(-MOST_ERROR * predicted, Math.min(actual - predicted, MOST_ERROR * predicted));
        double norm = Arrays.stream(features).map(feature -> feature * feature).sum();
        for (int i = 0; i < weights.length && norm > 0; i++) {
            weights[i] += STEP * error * features[i] / norm;
        }
    }
}
