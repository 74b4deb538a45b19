package io.epp.server.body.request;

import java.util.Arrays;

/**
 * Valid JSON, and where its long values end. The {@link Outline} notes those ends while the body is parsed, so stepping
 * over a prompt does not read it again. Short and deeply nested values are stepped over byte by byte.
 *
 * <p>This is the part of an outline that outlives the parse. The rest can take megabytes, which
 * is too much to hold while a request waits, and it is incomplete for a body with millions of values.
 */
final class JsonText {
    /** Ends are noted down to this depth: for the root's members, and for their members or elements. */
    static final int NOTED_DEPTH = 2;

    /** Ends are noted for values of at least this length, so the notes take at most a sixteenth of the body's size. */
    static final int NOTED_BYTES = 256;

    private final byte[] json;

    /** The {@link #span}s of the long values, sorted. */
    private final long[] spans;

    /** The array must not change afterwards. */
    JsonText(byte[] json, long... spans) {
        this.json = json;
        this.spans = spans;
    }

    /** Packs the offset of a value with that of the first token after it. */
    static long span(int start, int nextToken) {
        return (long) start << Integer.SIZE | nextToken;
    }

    byte[] bytes() {
        return json;
    }

    /** The offset of the comma or bracket that follows the value at {@code start}. */
    int afterValue(int start) {
        int index = -Arrays.binarySearch(spans, span(start, 0)) - 1;
        if (index == spans.length || spans[index] >>> Integer.SIZE != start) {
            return stepOver(start);
        }
        int at = (int) spans[index];
        while (!isSeparator(json[at])) {
            at--;
        }
        return at;
    }

    /** The offset after the string that opens at {@code quote}. */
    int afterString(int quote) {
        int at = quote + 1;
        while (json[at] != '"') {
            at += json[at] == '\\' ? 2 : 1;
        }
        return at + 1;
    }

    int skipSpace(int from) {
        int at = from;
        while (json[at] <= ' ') {
            at++;
        }
        return at;
    }

    static boolean isSeparator(byte next) {
        return next == ',' || next == '}' || next == ']';
    }

    private int stepOver(int start) {
        int at = start;
        int depth = 0;
        while (at < json.length && (depth > 0 || !isSeparator(json[at]))) {
            depth += switch (json[at]) {
                case '{', '[' -> 1;
                case '}', ']' -> -1;
                default -> 0;
            };
            at = json[at] == '"' ? afterString(at) : at + 1;
        }
        return at;
    }
}
