package io.epp.server.body;

import org.jspecify.annotations.Nullable;

/**
 * Picks the token counts out of JSON as it passes, without allocating. It follows only strings and brackets, and does
 * not validate: what is not JSON gives no counts or wrong ones, but never an error.
 */
final class UsageScanner implements ByteSink {
    /** Larger counts are ignored, so that neither reading nor adding them can overflow. */
    private static final long MAX_COUNT = 1L << 53;

    private static final long NO_DIGITS = -1;

    private final UsageCounts counts;
    private final UsageField root;

    /** The open objects that lead to a count, outermost first; the first {@code followed} entries are in use. */
    private final UsageField[] path = new UsageField[UsageField.MAX_DEPTH];

    private int followed;
    /** How many brackets are open within the innermost of those, around things of no interest. */
    private long ignoredDepth;

    private boolean inString;
    private boolean escaped;
    /** The start of the latest string, which was a name if a colon follows. Escapes are not decoded. */
    private final byte[] name = new byte[UsageField.MAX_NAME_BYTES];

    private int nameLength;
    /** The member whose value is being read, if it is of interest. */
    private @Nullable UsageField field;

    private long number = NO_DIGITS;

    UsageScanner(UsageCounts counts, boolean events) {
        this.counts = counts;
        root = events ? UsageField.EVENT : UsageField.JSON_RESPONSE;
    }

    /** Forgets an unfinished document, so that one broken event does not spoil those after it. */
    void reset() {
        followed = 0;
        ignoredDepth = 0;
        inString = false;
        escaped = false;
        field = null;
    }

    @Override
    public void write(byte[] bytes, int offset, int length) {
        int at = offset;
        int end = offset + length;
        while (at < end) {
            if (inString) {
                at = readString(bytes, at, end);
            } else {
                readStructure(bytes[at++]);
            }
        }
    }

    /** Returns the offset after the closing quote, or {@code end}. */
    private int readString(byte[] bytes, int from, int end) {
        int at = escaped ? from + 1 : from;
        while (at < end && bytes[at] != '"') {
            at += bytes[at] == '\\' ? 2 : 1;
        }
        escaped = at > end;
        inString = at >= end;
        if (ignoredDepth == 0) {
            int kept = Math.min(Math.min(at, end) - from, name.length - nameLength);
            System.arraycopy(bytes, from, name, nameLength, kept);
            nameLength += kept;
        }
        return inString ? end : at + 1;
    }

    private void readStructure(byte character) {
        switch (character) {
            case '"' -> {
                inString = true;
                nameLength = 0;
                field = null;
            }
            case ':' -> {
                field = followed > 0 && ignoredDepth == 0 ? path[followed - 1].member(name, nameLength) : null;
                number = NO_DIGITS;
            }
            case '{' -> openObject();
            case '[' -> {
                ignoredDepth++;
                field = null;
            }
            case '}', ']' -> close();
            case ',' -> endValue();
            case ' ', '\t', '\r', '\n' -> {}
            default -> readDigit(character);
        }
    }

    private void openObject() {
        UsageField opened = followed == 0 && ignoredDepth == 0 ? root : field;
        field = null;
        if (opened == null || opened.isCount()) {
            ignoredDepth++;
            return;
        }
        path[followed++] = opened;
        if (opened == UsageField.USAGE) {
            counts.beginObject();
        }
    }

    private void close() {
        endValue();
        if (ignoredDepth > 0) {
            ignoredDepth--;
        } else if (followed > 0 && path[--followed] == UsageField.USAGE) {
            counts.endObject();
        }
    }

    private void endValue() {
        if (field != null && field.isCount() && number != NO_DIGITS) {
            counts.set(field.counter(), number);
        }
        field = null;
    }

    /** Anything but a digit, as in null, -1 or 1.5, means that the value is no count. */
    private void readDigit(byte character) {
        if (field != null) {
            number = Math.max(0, number) * 10 + (character - '0');
            if (character < '0' || character > '9' || number > MAX_COUNT) {
                field = null;
            }
        }
    }
}
