package io.epp.sim.pod;

/** A Prometheus histogram for one thread. */
final class Histogram {
    private final double[] bounds;
    /** Cumulative, with one more entry than there are bounds: the count of everything. */
    private final long[] atMost;

    private double sum;

    Histogram(double... bounds) {
        this.bounds = bounds;
        atMost = new long[bounds.length + 1];
    }

    void observe(double value) {
        sum += value;
        atMost[bounds.length]++;
        for (int i = bounds.length - 1; i >= 0 && value <= bounds[i]; i--) {
            atMost[i]++;
        }
    }

    /** Including the last, whose bound is infinite. */
    int buckets() {
        return atMost.length;
    }

    String boundLabel(int bucket) {
        return bucket < bounds.length ? Double.toString(bounds[bucket]) : "+Inf";
    }

    double countUpTo(int bucket) {
        return (double) atMost[bucket];
    }

    double sum() {
        return sum;
    }
}
