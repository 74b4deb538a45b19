package io.epp.server.decisions;

import java.time.Duration;
import java.util.Arrays;

/** Counters that forget what is over a minute old. They forget in steps of five seconds. The caller synchronizes. */
final class MinuteCounts<E extends Enum<E>> {
    private static final int STEPS = 12;
    private static final long STEP_NANOS = Duration.ofMinutes(1).toNanos() / STEPS;

    private final int counters;
    private final long[] counts;
    private final long[] stepOfRow = new long[STEPS];

    MinuteCounts(Class<E> names) {
        counters = names.getEnumConstants().length;
        counts = new long[STEPS * counters];
    }

    /** Whether something that happened at that time is still counted. */
    static boolean isRecent(long then, long now) {
        return stepOf(now) - stepOf(then) < STEPS;
    }

    @SuppressWarnings("EnumOrdinal") // The ordinal only indexes an array.
    void add(E counter, long amount, long now) {
        long step = stepOf(now);
        int row = Math.floorMod(step, STEPS);
        if (stepOfRow[row] != step) {
            stepOfRow[row] = step;
            Arrays.fill(counts, row * counters, (row + 1) * counters, 0);
        }
        counts[row * counters + counter.ordinal()] += amount;
    }

    @SuppressWarnings("EnumOrdinal") // The ordinal only indexes an array.
    long sum(E counter, long now) {
        long sum = 0;
        for (int row = 0; row < STEPS; row++) {
            if (stepOf(now) - stepOfRow[row] < STEPS) {
                sum += counts[row * counters + counter.ordinal()];
            }
        }
        return sum;
    }

    private static long stepOf(long nanos) {
        return Math.floorDiv(nanos, STEP_NANOS);
    }
}
