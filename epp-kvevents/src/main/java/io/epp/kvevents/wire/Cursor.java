package io.epp.kvevents.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import org.msgpack.core.MessageFormat;
import org.msgpack.core.MessagePack;
import org.msgpack.core.MessageUnpacker;
import org.msgpack.value.ValueType;

/** A place in a payload. Each read checks the value's type, and each declared length against the bytes left. */
final class Cursor {
    private static final int OBJECT_BYTES = 64;

    /** By first byte, the length of an unsigned integer of up to 32 bits; 0 for any other value. */
    private static final byte[] PLAIN_BYTES = new byte[256];

    static {
        Arrays.fill(PLAIN_BYTES, 0, 0x80, (byte) 1);
        PLAIN_BYTES[0xCC] = 2;
        PLAIN_BYTES[0xCD] = 3;
        PLAIN_BYTES[0xCE] = 5;
    }

    private final byte[] payload;
    private final ByteBuffer bigEndian;
    /** One byte on the wire can stand for a whole object, so a payload's size alone is a poor bound. */
    private final long maxDecodedBytes;

    private MessageUnpacker in;
    private int origin;
    private long decodedBytes;

    Cursor(byte[] payload, long maxDecodedBytes) {
        this.maxDecodedBytes = maxDecodedBytes;
        this.payload = payload;
        bigEndian = ByteBuffer.wrap(payload);
        in = MessagePack.newDefaultUnpacker(payload);
    }

    int position() {
        return origin + (int) in.getTotalReadBytes();
    }

    int bytesLeft() {
        return payload.length - position();
    }

    void rewind(int position) {
        origin = position;
        in = MessagePack.newDefaultUnpacker(payload, position, payload.length - position);
    }

    ValueType peek() throws IOException {
        return in.getNextFormat().getValueType();
    }

    /** Reads the next value only if it is nil. */
    boolean nil() throws IOException {
        return in.tryUnpackNil();
    }

    int array(String what) throws IOException, DamagedPayloadException {
        expect(ValueType.ARRAY, what);
        return fitting(in.unpackArrayHeader(), what);
    }

    int map(String what) throws IOException, DamagedPayloadException {
        expect(ValueType.MAP, what);
        return fitting(in.unpackMapHeader(), what);
    }

    String text(String what) throws IOException, DamagedPayloadException {
        expect(ValueType.STRING, what);
        int length = in.unpackRawStringHeader();
        int from = pass(length, what);
        requireRoom(2L * length);
        return new String(payload, from, length, UTF_8);
    }

    /** Text that outlives the decoding, or null for nil. */
    @Nullable
    String keptText(String what) throws IOException, DamagedPayloadException {
        if (nil()) {
            return null;
        }
        String text = text(what);
        reserve(text.length());
        return text;
    }

    /** A map's key; empty if it is not text, which no known field is. */
    String key() throws IOException, DamagedPayloadException {
        if (peek() == ValueType.STRING) {
            return text("a key");
        }
        skip(1);
        return "";
    }

    /** The 64-bit pattern of a signed or unsigned integer. */
    long integer(String what) throws IOException, DamagedPayloadException {
        if (in.getNextFormat() == MessageFormat.UINT64) {
            // The library would make a BigInteger of half of all hashes.
            in.skipValue();
            return bigEndian.getLong(position() - Long.BYTES);
        }
        expect(ValueType.INTEGER, what);
        return in.unpackLong();
    }

    long integer(String what, long least, long most) throws IOException, DamagedPayloadException {
        boolean unsigned = in.getNextFormat() == MessageFormat.UINT64;
        long value = integer(what);
        if (value < least || value > most || (unsigned && value < 0)) {
            throw damage(what + " is out of range");
        }
        return value;
    }

    /**
     * Fills the array for as long as the values are unsigned and fit an int, and returns how many that was. Token ids are most
     * of all bytes, and their widths vary at random, so this reads them without the library and without a branch on the width.
     */
    int plainIntegers(int[] into) throws IOException {
        int start = position();
        int at = start;
        int count = 0;
        for (; count < into.length && at + Long.BYTES <= payload.length; count++) {
            long word = bigEndian.getLong(at);
            int format = (int) (word >>> 56);
            int bytes = PLAIN_BYTES[format];
            int value = format < 0x80 ? format : (int) ((word << Byte.SIZE) >>> (Long.SIZE - Byte.SIZE * (bytes - 1)));
            if (bytes == 0 || value < 0) {
                break;
            }
            into[count] = value;
            at += bytes;
        }
        in.readPayloadAsReference(at - start);
        return count;
    }

    /** A size or an index, or null for nil. */
    @Nullable
    Integer count(String what) throws IOException, DamagedPayloadException {
        return nil() ? null : Integer.valueOf((int) integer(what, 0, Integer.MAX_VALUE));
    }

    double number(String what) throws IOException, DamagedPayloadException {
        return peek() == ValueType.FLOAT ? in.unpackDouble() : (double) integer(what);
    }

    /** An integer, or a digest's last 8 bytes, which is what the engine would have sent as an integer. */
    long hash(String what) throws IOException, DamagedPayloadException {
        if (peek() != ValueType.BINARY) {
            return integer(what);
        }
        int length = in.unpackBinaryHeader();
        int end = pass(length, what) + length;
        long hash = 0;
        for (int at = end - Math.min(length, Long.BYTES); at < end; at++) {
            hash = hash << 8 | Byte.toUnsignedLong(payload[at]);
        }
        return hash;
    }

    /** Passes a value, and gives a binary's bytes or any other value's encoding as hexadecimal digits. */
    String hex(String what) throws IOException, DamagedPayloadException {
        int from = position();
        if (peek() == ValueType.BINARY) {
            from = pass(in.unpackBinaryHeader(), what);
        } else {
            skip(1);
        }
        reserve(2L * (position() - from));
        return HexFormat.of().formatHex(payload, from, position());
    }

    /** Passes values of any depth without recursion. The library's own count of them can overflow. */
    void skip(long values) throws IOException, DamagedPayloadException {
        String what = "a skipped value";
        for (long left = values; left > 0; left--) {
            switch (peek()) {
                case ARRAY -> left += array(what);
                case MAP -> left += 2L * map(what);
                case STRING -> pass(in.unpackRawStringHeader(), what);
                case BINARY -> pass(in.unpackBinaryHeader(), what);
                case EXTENSION -> pass(in.unpackExtensionTypeHeader().getLength(), what);
                default -> in.skipValue();
            }
        }
    }

    /** Accounts for an object with this much content, before it is kept. */
    void reserve(long bytes) throws DamagedPayloadException {
        decodedBytes += OBJECT_BYTES + bytes;
        requireRoom(0);
    }

    long decodedBytes() {
        return decodedBytes;
    }

    private void requireRoom(long more) throws DamagedPayloadException {
        if (decodedBytes + more > maxDecodedBytes) {
            throw damage("the events would take more than " + maxDecodedBytes + " bytes of memory");
        }
    }

    DamagedPayloadException damage(String cause) {
        return new DamagedPayloadException(cause + ", at byte " + position() + " of " + payload.length);
    }

    /** Returns where the bytes begin. */
    private int pass(int length, String what) throws IOException, DamagedPayloadException {
        int from = position();
        in.readPayloadAsReference(fitting(length, what));
        return from;
    }

    private int fitting(int length, String what) throws DamagedPayloadException {
        if (length > bytesLeft()) {
            throw damage(what + " declares a length of " + length + ", more than the payload holds");
        }
        return length;
    }

    private void expect(ValueType wanted, String what) throws IOException, DamagedPayloadException {
        ValueType found = peek();
        if (found != wanted) {
            throw damage(what + ": expected " + nameOf(wanted) + ", got " + nameOf(found));
        }
    }

    private static String nameOf(ValueType type) {
        return type.name().toLowerCase(Locale.ROOT);
    }
}
