package io.epp.server.body.response;

import io.epp.server.body.ByteSink;
import java.util.zip.CRC32;
import java.util.zip.DataFormatException;
import java.util.zip.Inflater;

/** Inflates gzip (RFC 1952) as it is pushed in. The JDK's own gzip stream pulls, and so would block an event loop. */
final class GzipDecoder implements ByteSink {
    /** Streamed responses shrink by a factor of some tens; a bomb, by a thousand. */
    private static final long MAX_RATIO = 200;

    private static final long ALLOWANCE_BYTES = 1 << 20;
    private static final int OUTPUT_BYTES = 4096;

    /** The two magic bytes and the deflate method, lowest first. */
    private static final int SIGNATURE = 0x088B1F;

    private static final int HAS_HEADER_CRC = 2;
    private static final int HAS_EXTRA = 4;
    private static final int HAS_NAME = 8;
    private static final int HAS_COMMENT = 16;

    private enum Part {
        SIGNATURE_AND_FLAGS,
        EXTRA_LENGTH,
        SKIPPED,
        ZERO_TERMINATED,
        DATA,
        TRAILER
    }

    private final ByteSink sink;
    private final Inflater inflater = new Inflater(true);
    private final CRC32 checksum = new CRC32();
    private final byte[] output = new byte[OUTPUT_BYTES];

    private Part part = Part.SIGNATURE_AND_FLAGS;
    private int partLength = 4;
    private int partBytesRead;
    /** The part so far as a little-endian number, if it has eight bytes at most. */
    private long partValue;
    /** The flags of the optional header parts that are still to come. */
    private int flags;

    private long budget = ALLOWANCE_BYTES;
    private boolean failed;

    GzipDecoder(ByteSink sink) {
        this.sink = sink;
    }

    boolean failed() {
        return failed;
    }

    /** Nothing may be written afterwards. */
    void release() {
        inflater.end();
    }

    @Override
    public void write(byte[] bytes, int offset, int length) {
        int at = offset;
        int end = offset + length;
        while (at < end && !failed) {
            if (part == Part.DATA) {
                at = inflate(bytes, at, end);
            } else {
                readFraming(bytes[at++] & 0xFF);
            }
        }
    }

    /** Returns the offset of the first byte that is not deflate data, or {@code end}. */
    private int inflate(byte[] bytes, int from, int end) {
        inflater.setInput(bytes, from, end - from);
        int inflated;
        do {
            int unread = inflater.getRemaining();
            try {
                inflated = inflater.inflate(output);
            } catch (DataFormatException e) {
                failed = true;
                return end;
            }
            budget += MAX_RATIO * (unread - inflater.getRemaining()) - inflated;
            failed = budget < 0;
            checksum.update(output, 0, inflated);
            sink.write(output, 0, inflated);
        } while (inflated > 0 && !failed && !inflater.finished());
        if (!inflater.finished()) {
            return end;
        }
        begin(Part.TRAILER, 8);
        return end - inflater.getRemaining();
    }

    private void readFraming(int next) {
        partValue |= (long) next << (Byte.SIZE * partBytesRead++);
        if (part == Part.ZERO_TERMINATED ? next != 0 : partBytesRead < partLength) {
            return;
        }
        switch (part) {
            case SIGNATURE_AND_FLAGS -> {
                failed = (partValue & 0xFFFFFF) != SIGNATURE;
                flags = (int) (partValue >>> 24);
                // The time, the compression level and the operating system.
                begin(Part.SKIPPED, 6);
            }
            case EXTRA_LENGTH -> {
                if (partValue > 0) {
                    begin(Part.SKIPPED, (int) partValue);
                } else {
                    beginAfterHeaderPart();
                }
            }
            case TRAILER -> endMember();
            default -> beginAfterHeaderPart();
        }
    }

    private void beginAfterHeaderPart() {
        if (takeFlag(HAS_EXTRA)) {
            begin(Part.EXTRA_LENGTH, 2);
        } else if (takeFlag(HAS_NAME) || takeFlag(HAS_COMMENT)) {
            begin(Part.ZERO_TERMINATED, 0);
        } else if (takeFlag(HAS_HEADER_CRC)) {
            begin(Part.SKIPPED, 2);
        } else {
            begin(Part.DATA, 0);
        }
    }

    /** Another member may follow: some servers compress each event on its own. */
    private void endMember() {
        failed = partValue != ((inflater.getBytesWritten() << Integer.SIZE) | checksum.getValue());
        inflater.reset();
        checksum.reset();
        begin(Part.SIGNATURE_AND_FLAGS, 4);
    }

    private boolean takeFlag(int flag) {
        boolean set = (flags & flag) != 0;
        flags &= ~flag;
        return set;
    }

    private void begin(Part next, int length) {
        part = next;
        partLength = length;
        partBytesRead = 0;
        partValue = 0;
    }
}
