package io.epp.datastore;

import java.time.Duration;

/** The signs of life of one endpoint, from its metrics page and its answers. Any thread may read them. */
public final class Vitals {
    /** A token moves the time of the last progress only this often, so that streams rarely write to shared memory. */
    private static final long TOKEN_GRAIN = Duration.ofMillis(100).toNanos();

    /** What the metrics port last did. An error page is an answer. */
    public enum Reach {
        UNKNOWN,
        ANSWERS,
        /** It hung, or a port that serves only metrics refused the connection. */
        SILENT,
        /** The port that also serves requests refused the connection. */
        REFUSED;

        public boolean isDown() {
            return this == SILENT || this == REFUSED;
        }
    }

    private volatile Reach reach = Reach.UNKNOWN;
    private volatile double tokens = Double.NaN;
    private volatile long readAt;
    private volatile long progressAt;
    private volatile boolean hasProgressed;
    private double kvUsage = Double.NaN;

    Vitals() {}

    public Reach reach() {
        return reach;
    }

    /** Whether the last page had a counter that moves with each step. Without one, a long silent answer looks like a hang. */
    public boolean showsProgress() {
        return !Double.isNaN(tokens);
    }

    /** When the last page was read. */
    public long readAt() {
        return readAt;
    }

    /** The later of that time and the last progress. */
    public long quietSince(long time) {
        return hasProgressed && progressAt - time > 0 ? progressAt : time;
    }

    void onToken(long now) {
        if (!hasProgressed || now - progressAt >= TOKEN_GRAIN) {
            onProgress(now);
        }
    }

    /**
     * Says whether the page shows progress. During a chunked prefill, vLLM's only sign is that KV usage rises. A fall shows
     * nothing, because a paused vLLM frees the blocks of clients that leave.
     */
    boolean onPage(double tokensNow, double kvUsageNow, long now) {
        boolean moved = Math.abs(tokensNow - tokens) > 0 || kvUsageNow > kvUsage;
        // A port that is back may be a new process, which has kept nobody waiting.
        if (moved || reach.isDown()) {
            onProgress(now);
        }
        tokens = tokensNow;
        kvUsage = kvUsageNow;
        readAt = now;
        reach = Reach.ANSWERS;
        return moved;
    }

    void onNoPage(Reach how) {
        reach = how;
        tokens = Double.NaN;
    }

    private void onProgress(long now) {
        progressAt = now;
        hasProgressed = true;
    }
}
