package io.epp.server.extproc;

/** Decides how long a {@link ChunkBatcher} sleeps. The times are in nanoseconds. */
final class BatchPace {
    /** A larger batch saves little more. */
    private static final int FULL_BATCH = 32;

    /** A sleep that gathers fewer chunks than this is not worth its delay. */
    private static final int SMALLEST_BATCH = 4;

    private static final double WEIGHT_OF_A_TURN = 0.125;

    private final long longestDelay;
    private double meanGap;
    private long lastTurnEnded;
    private long hurriesUntil;

    BatchPace(long longestDelay, long now) {
        this.longestDelay = longestDelay;
        meanGap = (double) longestDelay;
        lastTurnEnded = now;
        hurriesUntil = now;
    }

    /** There is no sleep for the next moment. */
    void hurry(long now) {
        hurriesUntil = now + longestDelay;
    }

    /** A stream whose chunks come this closely may be waiting for each reply, so sleeps would slow it down. */
    void onChunk(long previousAt, long now) {
        if (now - previousAt < 2 * longestDelay) {
            hurry(now);
        }
    }

    /** Takes a turn of the loop that has relayed that many chunks. Gives 0 for no sleep. */
    long sleepAfter(int chunks, long began, long now) {
        long gap = Math.min(longestDelay, (now - lastTurnEnded) / chunks);
        meanGap += ((double) gap - meanGap) * WEIGHT_OF_A_TURN;
        lastTurnEnded = now;
        if (now - hurriesUntil < 0 || SMALLEST_BATCH * meanGap >= (double) longestDelay) {
            return 0;
        }
        return Math.max(0, Math.min(longestDelay, (long) (FULL_BATCH * meanGap)) - (now - began));
    }
}
