package io.epp.server.memory;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How the memory is shared out, in bytes. docs/reference/memory.md has the whole table.
 *
 * @param heap the most that the heap may grow to, which the shipped options make half of the memory limit
 * @param requests for bodies and streams together
 * @param bodies the part of that which bodies may take
 * @param index for the prefix indexes
 * @param largestBody the largest request body that is read
 * @param isLargestLowered whether memory allows less than {@code --max-body-size}
 * @param notices the limits that were asked for and had to be lowered
 */
public record MemoryShares(
        long heap,
        long requests,
        long bodies,
        long index,
        int largestBody,
        boolean isLargestLowered,
        List<String> notices) {
    public static final long DEFAULT_LARGEST_BODY = 64 << 20;

    /** A body past this size is worked on off the event loop, and counts a second time for the copy which that may need. */
    public static final int LARGE_BODY = 256 << 10;

    /** What is left of the heap after KV events and the other inputs, the series, and the JVM's own objects. */
    private static final double SHARED = 0.675;

    private static final double DEFAULT_INDEX = 0.25;
    private static final double DEFAULT_BODIES = 0.3;
    private static final double LEAST_FOR_REQUESTS = 0.1;

    /** The operator's limits. Null stands for a flag that was not given. */
    public record Asked(
            @Nullable Long largestBody,
            @Nullable Long bodies,
            @Nullable Long index) {
        public static final Asked NOTHING = new Asked(null, null, null);
    }

    /** For this process. */
    public static MemoryShares of(Asked asked) {
        return of(Runtime.getRuntime().maxMemory(), asked);
    }

    static MemoryShares of(long heap, Asked asked) {
        List<String> notices = new ArrayList<>();
        long shared = (long) (SHARED * (double) heap);
        long mostForIndex = shared - (long) (LEAST_FOR_REQUESTS * (double) heap);
        long index = granted(
                "--max-index-size", asked.index(), (long) (DEFAULT_INDEX * (double) heap), mostForIndex, notices);
        long requests = shared - index;
        long bodies = granted(
                "--max-held-bodies-size",
                asked.bodies(),
                (long) (DEFAULT_BODIES * (double) heap),
                requests - requests / 4,
                notices);
        long room = bodies - bodies / RequestMemory.RESERVE_DIVISOR;
        long fits = room <= LARGE_BODY ? room : (room + LARGE_BODY) / 2;
        long largest = granted("--max-body-size", asked.largestBody(), DEFAULT_LARGEST_BODY, fits, notices);
        return new MemoryShares(heap, requests, bodies, index, (int) largest, largest == fits, List.copyOf(notices));
    }

    private static long granted(String flag, @Nullable Long asked, long usual, long most, List<String> notices) {
        if (asked != null && asked > most) {
            notices.add(flag + " is " + asked + " bytes, but memory allows only " + most + "; raise the memory limit");
        }
        return Math.min(most, asked == null ? usual : asked);
    }

    /** What a body of that size counts for. */
    public static long costOfBody(long bytes) {
        return bytes + Math.max(0, bytes - LARGE_BODY);
    }

    /** Waiting bodies, which count twice if they are large, must leave room for those of the requests that go before them. */
    public long queuedBodies() {
        return 3 * bodies / 8;
    }
}
