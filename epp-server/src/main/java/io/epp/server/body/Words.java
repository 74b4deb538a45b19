package io.epp.server.body;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

/** Works on eight bytes at a time, for the loops that touch every byte of a prompt. The first byte is the lowest. */
public final class Words {
    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);
    private static final long LOW_BITS = 0x0101010101010101L;
    private static final long HIGH_BITS = 0x8080808080808080L;

    private Words() {}

    public static long get(byte[] bytes, int offset) {
        return (long) LONGS.get(bytes, offset);
    }

    public static void set(byte[] bytes, int offset, long word) {
        LONGS.set(bytes, offset, word);
    }

    public static boolean isAscii(long word) {
        return (word & HIGH_BITS) == 0;
    }

    /** Zero if no byte is that character. Otherwise its lowest set bit is in the first byte that is. */
    public static long find(long word, char character) {
        long difference = word ^ (LOW_BITS * character);
        return (difference - LOW_BITS) & ~difference & HIGH_BITS;
    }

    /** Like {@link #find}, for any byte below a space. */
    public static long findControl(long word) {
        return (word - LOW_BITS * ' ') & ~word & HIGH_BITS;
    }

    /** How many bytes come before the first match in a result of {@link #find}. */
    public static int bytesBefore(long matches) {
        return Long.numberOfTrailingZeros(matches) / Byte.SIZE;
    }
}
