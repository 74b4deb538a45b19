package io.epp.datastore.scrape;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.ByteBuf;
import java.util.Arrays;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Picks the samples of a few names out of Prometheus text that arrives in chunks, split anywhere.
 *
 * <p>Nearly all of a page is comments and histograms, and scraping is the picker's whole idle cost. So a line is given
 * up at the first byte that no wanted name has, and the rest of it is only searched for its end: nothing is copied or
 * allocated for it.
 */
final class SampleScanner {
    static final int MAX_LINE_BYTES = 64 * 1024;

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

    /** Neither keeps nor changes the chunk. */
    void feed(ByteBuf chunk) {
        int position = chunk.readerIndex();
        int end = chunk.writerIndex();
        while (position < end) {
            position = matchName(chunk, position, end);
            int newline = chunk.indexOf(position, end, (byte) '\n');
            collect(chunk, position, newline < 0 ? end : newline);
            if (newline < 0) {
                return;
            }
            endLine();
            position = newline + 1;
        }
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
    private int matchName(ByteBuf chunk, int start, int end) {
        NameTrie node = partialName;
        if (node == null) {
            return start;
        }
        for (int position = start; position < end; position++) {
            byte next = chunk.getByte(position);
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

    private void collect(ByteBuf chunk, int start, int end) {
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
        chunk.getBytes(start, afterName, afterNameLength, end - start);
        afterNameLength = length;
    }
}
