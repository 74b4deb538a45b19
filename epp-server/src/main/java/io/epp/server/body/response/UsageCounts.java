package io.epp.server.body.response;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.epp.scheduling.api.Usage;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Merges the usage objects of one response: for each count, the last value given wins. */
final class UsageCounts implements ResponseScanner.Listener {
    static final int PROMPT = 0;
    static final int INPUT = 1;
    static final int COMPLETION = 2;
    static final int CACHED = 3;
    static final int CACHE_READ = 4;
    static final int CACHE_CREATION = 5;

    private static final int COUNTERS = 6;
    private static final long ABSENT = -1;

    private final long[] merged = new long[COUNTERS];
    private final long[] pending = new long[COUNTERS];

    private String id = "";

    UsageCounts() {
        Arrays.fill(merged, ABSENT);
    }

    @Override
    public void onId(byte[] start, int length) {
        id = id.isEmpty() ? new String(start, 0, length, UTF_8) : id;
    }

    String id() {
        return id;
    }

    @Override
    public void onUsageStart() {
        System.arraycopy(merged, 0, pending, 0, COUNTERS);
    }

    @Override
    public void onCount(int counter, long value) {
        pending[counter] = value;
    }

    /** Takes over the object's values at its end, so that a response cut off within it does not report half. */
    @Override
    public void onUsageEnd() {
        System.arraycopy(pending, 0, merged, 0, COUNTERS);
    }

    @Nullable
    Usage usage() {
        long prompt = merged[PROMPT];
        if (prompt == ABSENT && merged[INPUT] != ABSENT) {
            // Anthropic counts these two apart from input_tokens. The responses API sends neither.
            prompt = merged[INPUT] + Math.max(0, merged[CACHE_READ]) + Math.max(0, merged[CACHE_CREATION]);
        }
        long cached = merged[CACHED] == ABSENT ? merged[CACHE_READ] : merged[CACHED];
        if (prompt == ABSENT && merged[COMPLETION] == ABSENT && cached == ABSENT) {
            return null;
        }
        return new Usage(prompt, merged[COMPLETION], cached);
    }
}
