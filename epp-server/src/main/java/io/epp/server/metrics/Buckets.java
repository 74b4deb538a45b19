package io.epp.server.metrics;

import java.util.stream.DoubleStream;

/** The Go pickers' histogram bounds, so that quantiles stay comparable across a switch. */
final class Buckets {
    private static final double[] LATENCY = {
        .005, .025, .05, .1, .2, .4, .6, .8, 1, 1.25, 1.5, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 45, 60, 120, 180, 240, 300,
        360, 480, 600, 900, 1200, 1800, 2700, 3600
    };
    private static final double[] STEPS = {.0001, .0002, .0005, .001, .002, .005, .01, .02, .05, .1, .2, .5, 1, 2, 5, 10
    };

    private Buckets() {}

    static double[] latency(double max) {
        return DoubleStream.of(LATENCY).filter(bound -> bound <= max).toArray();
    }

    /** 1, 2, 5, 10 and so on. */
    static double[] steps(double min, double max) {
        return DoubleStream.of(STEPS)
                .filter(bound -> bound >= min && bound <= max)
                .toArray();
    }

    static double[] powersOfTwo(double min, double max) {
        return DoubleStream.iterate(min, bound -> bound <= max, bound -> bound * 2)
                .toArray();
    }

    /** The Go pickers have 32778 for 32768, and {@code le} values must match theirs to be summed with them. */
    static double[] tokens(double max) {
        DoubleStream powers = DoubleStream.of(powersOfTwo(8, max)).map(bound -> bound == 32768 ? 32778 : bound);
        return DoubleStream.concat(DoubleStream.of(1), powers).toArray();
    }
}
