package io.epp.server.request;

import java.util.concurrent.atomic.AtomicLong;

/** Bounds one request body, and all that are held at once. */
public final class BodyLimits {
    /** The limits in bytes for one body, and for all at once. */
    public record Sizes(int largest, long held) {
        public static final Sizes DEFAULTS =
                new Sizes(64 << 20, Runtime.getRuntime().maxMemory() / 4);
    }

    private final int maxBodyBytes;
    private final long maxHeldBytes;
    private final AtomicLong held = new AtomicLong();

    public BodyLimits(int maxBodyBytes, long maxHeldBytes) {
        this.maxBodyBytes = maxBodyBytes;
        this.maxHeldBytes = maxHeldBytes;
    }

    public long heldBytes() {
        return held.get();
    }

    /** Bodies that are kept only for a retry must leave room for those of new requests. */
    boolean hasRoomToSpare() {
        return held.get() <= maxHeldBytes / 4;
    }

    /** The largest body that can ever be held. */
    int largestBody() {
        return (int) Math.min(maxBodyBytes, maxHeldBytes);
    }

    public void checkSize(long bytes) throws Rejection {
        if (bytes > largestBody()) {
            String flag = maxBodyBytes <= maxHeldBytes ? "--max-body-size" : "--max-held-bodies-size";
            throw new Rejection(
                    Rejection.Reason.TOO_LARGE,
                    "the request body is larger than the limit of " + largestBody() + " bytes (" + flag + ")");
        }
    }

    void reserve(long bytes) throws Rejection {
        if (held.addAndGet(bytes) > maxHeldBytes) {
            release(bytes);
            throw new Rejection(
                    Rejection.Reason.OUT_OF_BODY_MEMORY,
                    "request bodies in progress fill the limit of " + maxHeldBytes
                            + " bytes (--max-held-bodies-size); try again shortly");
        }
    }

    void release(long bytes) {
        held.addAndGet(-bytes);
    }

    /** The most that all bodies together may take. */
    public long maxHeldBytes() {
        return maxHeldBytes;
    }
}
