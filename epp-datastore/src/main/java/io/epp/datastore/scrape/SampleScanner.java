package io.epp.datastore.scrape;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.ByteBuf;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Picks the samples of a few names out of Prometheus text that arrives in chunks, split anywhere.
 *
 * <p>Nearly all of a page is comments and histograms, and scraping is the picker's whole idle cost. So a line is given
 * up at the first byte that no wanted name has, and the rest of it is only searched for its end: nothing is
 * allocated for it.
 */
final class SampleScanner {
    static final int MAX_LINE_BYTES = 64 * 1024;

    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    /** Copying out of Netty's buffer costs far less than reading single bytes through it. */
    private static final ThreadLocal<byte[]> WINDOW = ThreadLocal.withInitial(() -> new byte[8 * 1024]);

    private final NameTrie wantedNames;
    private final Consumer<Sample> sink;

    /** How far the line's name has matched; null once it is decided whether the line is wanted. */
    private @Nullable NameTrie partialName;
    /** Null unless the rest of the line is being collected. */
    private @Nullable String wantedName;

    private byte[] afterName = new byte[256];
    private int afterNameLength;

    SampleScanner(NameTrie wantedNames, Consumer<Sample> sink) {
        this.wantedNames = wantedNames;
        this.sink = sink;
        partialName = wantedNames;
    }

    int bufferBytes() {
        return afterName.length;
    }

    /** Neither keeps nor changes the chunk. */
    void feed(ByteBuf chunk) {
        byte[] window = WINDOW.get();
        for (int at = chunk.readerIndex(); at < chunk.writerIndex(); at += window.length) {
            int length = Math.min(window.length, chunk.writerIndex() - at);
            chunk.getBytes(at, window, 0, length);
            scan(window, length);
        }
    }

    private void scan(byte[] bytes, int end) {
        int position = 0;
        while (position < end) {
            position = matchName(bytes, position, end);
            int newline = lineEnd(bytes, position, end);
            collect(bytes, position, newline);
            if (newline < end) {
                endLine();
            }
            position = newline + 1;
        }
    }

    /** Eight bytes at a time. The lowest bit that is set in {@code found} lies in the first newline. */
    private static int lineEnd(byte[] bytes, int from, int end) {
        int at = from;
        for (; at <= end - Long.BYTES; at += Long.BYTES) {
            long difference = (long) LONGS.get(bytes, at) ^ 0x0A0A0A0A0A0A0A0AL;
            long found = (difference - 0x0101010101010101L) & ~difference & 0x8080808080808080L;
            if (found != 0) {
                return at + Long.numberOfTrailingZeros(found) / Byte.SIZE;
            }
        }
        while (at < end && bytes[at] != '\n') {
            at++;
        }
        return at;
    }

    /** Call at the end of the page, whose last line may lack a newline. */
    void endLine() {
        if (wantedName != null) {
            Sample sample = Sample.parse(wantedName, new String(afterName, 0, afterNameLength, UTF_8));
            if (sample != null) {
                sink.accept(sample);
            }
        }
        partialName = wantedNames;
        wantedName = null;
        afterNameLength = 0;
    }

    /** Returns the index of the first byte that is no part of a wanted name. */
    private int matchName(byte[] bytes, int start, int end) {
        NameTrie node = partialName;
        if (node == null) {
            return start;
        }
        for (int position = start; position < end; position++) {
            byte next = bytes[position];
            NameTrie child = node.child(next);
            boolean blank = next == ' ' || next == '\t';
            if (child != null) {
                node = child;
            } else if (!blank || node != wantedNames) { // blanks may precede the name
                wantedName = blank || next == '{' ? node.name() : null;
                partialName = null;
                return position;
            }
        }
        partialName = node;
        return end;
    }

    private void collect(byte[] bytes, int start, int end) {
        if (wantedName == null) {
            return;
        }
        int length = afterNameLength + (end - start);
        if (wantedName.length() + length > MAX_LINE_BYTES) {
            wantedName = null;
            return;
        }
        if (length > afterName.length) {
            afterName = Arrays.copyOf(afterName, Math.min(2 * length, MAX_LINE_BYTES));
        }
        System.arraycopy(bytes, start, afterName, afterNameLength, end - start);
        afterNameLength = length;
    }
}
