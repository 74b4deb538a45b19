package io.epp.server.request;

import com.google.protobuf.ByteString;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** A request body as it arrives. It grows with the bytes received, never by only the length that the client declared. */
public final class HeldBody {
    private static final byte[] NONE = new byte[0];
    private static final int MOST_BELIEVED = 1 << 20;

    private final BodyLimits limits;
    private final long declaredLength;
    private byte[] bytes = NONE;
    private int length;
    private long reserved;

    public HeldBody(BodyLimits limits, long declaredLength) {
        this.limits = limits;
        this.declaredLength = declaredLength;
    }

    /** Counts that many bytes as held, if fewer are. */
    void reserve(long total) throws Rejection {
        if (total > reserved) {
            limits.reserve(total - reserved);
            reserved = total;
        }
    }

    public void append(ByteString chunk) throws Rejection {
        long needed = (long) length + chunk.size();
        limits.checkSize(needed);
        if (needed > bytes.length) {
            // A declared length is believed a little further, which spares most bodies a second copy.
            long believed = Math.max(2 * needed, Math.min(8 * needed, MOST_BELIEVED));
            long wanted = declaredLength >= needed ? Math.min(believed, declaredLength) : 2 * needed;
            int grown = (int) Math.min(wanted, limits.largestBody());
            reserve(grown);
            bytes = Arrays.copyOf(bytes, grown);
        }
        chunk.copyTo(ByteBuffer.wrap(bytes, length, chunk.size()));
        length = (int) needed;
    }

    /** The bytes so far, which the caller must not change. */
    public byte[] bytes() {
        if (length < bytes.length) {
            bytes = Arrays.copyOf(bytes, length);
            limits.release(reserved - length);
            reserved = length;
        }
        return bytes;
    }

    public void release() {
        if (reserved > 0) {
            limits.release(reserved);
            reserved = 0;
            bytes = NONE;
            length = 0;
        }
    }
}
