package io.epp.server.body;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import java.io.ByteArrayOutputStream;
import org.jspecify.annotations.Nullable;

/** Joins bytes without copying the long pieces. Short ones are packed together, since each piece has an overhead. */
public final class Pieces {
    private static final int SHORT = 1024;
    private static final int PACKED = 4096;

    private ByteString joined = ByteString.EMPTY;
    private @Nullable ByteArrayOutputStream packed;

    public void add(ByteString piece) {
        if (piece.size() >= SHORT || size() == 0) {
            joined = toByteString().concat(piece);
            return;
        }
        if (packed == null) {
            packed = new ByteArrayOutputStream();
        }
        packed.writeBytes(piece.toByteArray());
        if (packed.size() >= PACKED) {
            joined = toByteString();
        }
    }

    public int size() {
        return joined.size() + (packed == null ? 0 : packed.size());
    }

    /** All that has been added so far. */
    public ByteString toByteString() {
        if (packed != null) {
            joined = joined.concat(UnsafeByteOperations.unsafeWrap(packed.toByteArray()));
            packed = null;
        }
        return joined;
    }
}
