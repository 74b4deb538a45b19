package io.epp.scheduling.plugins.latency;

/** The lengths of recent answers, from which it follows how soon one that has come so far is likely to end. */
final class AnswerLengths {
    private static final int BINS_FOR_A_DOUBLING = 3;
    private static final int BINS = 16 * BINS_FOR_A_DOUBLING;

    /** Until answers have been seen, half are taken to be longer than this. That guess counts as so many answers, for good. */
    private static final double GUESSED_MEDIAN = 256;

    private static final double GUESS_WEIGHT = 20;
    private static final double KEPT_EACH_TIME = 0.998;
    private static final double BINS_FOR_A_LOG = BINS_FOR_A_DOUBLING / Math.log(2);

    /** For each bin, the answers that were at least as long as its start. */
    private final double[] reaching = new double[BINS + 1];

    private double mean = GUESSED_MEDIAN;

    void add(long tokens) {
        int last = (int) Math.min(BINS, binOf((double) tokens));
        for (int bin = 0; bin <= BINS; bin++) {
            reaching[bin] = reaching[bin] * KEPT_EACH_TIME + (bin <= last ? 1 : 0);
        }
        mean += ((double) tokens - mean) / reaching[0];
    }

    double mean() {
        return mean;
    }

    /** A weight that is proportional to the share of answers that reach that length. */
    double reaching(double tokens) {
        double position = Math.min(BINS - 1, binOf(tokens));
        int bin = (int) position;
        double seen = reaching[bin] + (reaching[bin + 1] - reaching[bin]) * (position - bin);
        return seen + GUESS_WEIGHT * GUESSED_MEDIAN / (GUESSED_MEDIAN + tokens);
    }

    private static double binOf(double tokens) {
        return BINS_FOR_A_LOG * Math.log(Math.max(1, tokens));
    }
}
