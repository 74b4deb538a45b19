package io.epp.server.body.response;

import io.epp.server.body.ByteSink;
import org.jspecify.annotations.Nullable;

/**
 * Finds the model and the token counts in JSON as it passes, allocating only for a name with escapes. It follows only
 * strings and brackets, and does not validate: broken JSON gives no findings or wrong ones, but never an error.
 */
final class ResponseScanner implements ByteSink {
    interface Listener {
        /** The model's string opens at that offset of the array being written. It may end in a later one. */
        default void onModel(int quote) {}

        /** The response's id has ended. The array holds its start, as it was written. */
        default void onId(byte[] start, int length) {}

        default void onUsageStart() {}

        /** A digit of a count lies at that offset of the array being written. */
        default void onDigit(int counter, int offset, boolean isFirst) {}

        default void onCount(int counter, long value) {}

        default void onUsageEnd() {}
    }

    /** Larger counts are ignored, so that neither reading nor adding them can overflow. */
    private static final long MAX_COUNT = 1L << 53;

    private static final long NO_DIGITS = -1;

    private final Listener listener;
    private final ResponseField root;

    /** The open objects that lead to a field, outermost first; the first {@code followed} entries are in use. */
    private final ResponseField[] path = new ResponseField[ResponseField.MAX_DEPTH];

    private int followed;
    /** How many brackets are open within the innermost of those, around things of no interest. */
    private long ignoredDepth;

    /** The document is not an object, so an object further on is mere text. */
    private boolean abandoned;

    private boolean inString;
    private boolean escaped;
    private boolean inId;
    /** The start of the latest string, which was a name if a colon follows. Escapes are not decoded. */
    private final byte[] name = new byte[ResponseField.MAX_NAME_BYTES];

    private int nameLength;
    private boolean nameHasEscape;
    /** The member whose value is being read, if it is of interest. */
    private @Nullable ResponseField field;

    private long number = NO_DIGITS;

    ResponseScanner(Listener listener, boolean events) {
        this.listener = listener;
        root = events ? ResponseField.EVENT : ResponseField.JSON_RESPONSE;
    }

    /** Forgets an unfinished document, so that one broken event does not spoil those after it. */
    void reset() {
        followed = 0;
        ignoredDepth = 0;
        abandoned = false;
        inString = false;
        escaped = false;
        field = null;
    }

    @Override
    public void write(byte[] bytes, int offset, int length) {
        int at = offset;
        int end = offset + length;
        while (at < end && !abandoned) {
            if (inString) {
                at = readString(bytes, at, end);
            } else {
                readStructure(bytes[at], at);
                at++;
            }
        }
    }

    /** Returns the offset after the closing quote, or {@code end}. */
    private int readString(byte[] bytes, int from, int end) {
        int at = escaped ? from + 1 : from;
        while (at < end && bytes[at] != '"') {
            if (bytes[at++] == '\\') {
                nameHasEscape = true;
                at++;
            }
        }
        escaped = at > end;
        inString = at >= end;
        if (ignoredDepth == 0) {
            int kept = Math.min(Math.min(at, end) - from, name.length - nameLength);
            System.arraycopy(bytes, from, name, nameLength, kept);
            nameLength += kept;
        }
        if (inId && !inString) {
            listener.onId(name, nameLength);
        }
        return inString ? end : at + 1;
    }

    private void readStructure(byte character, int offset) {
        // The bytes of a byte order mark are negative, so they pass as white space does.
        if (followed == 0 && character > ' ' && character != '{') {
            abandoned = true;
            return;
        }
        switch (character) {
            case '"' -> {
                if (field == ResponseField.MODEL) {
                    listener.onModel(offset);
                }
                inString = true;
                inId = field == ResponseField.ID;
                nameLength = 0;
                nameHasEscape = false;
                field = null;
            }
            case ':' -> {
                field = followed > 0 && ignoredDepth == 0
                        ? path[followed - 1].member(name, nameLength, nameHasEscape)
                        : null;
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
            default -> readDigit(character, offset);
        }
    }

    private void openObject() {
        ResponseField opened = followed == 0 ? root : field;
        field = null;
        if (opened == null || opened.isCount()) {
            ignoredDepth++;
            return;
        }
        path[followed++] = opened;
        if (opened == ResponseField.USAGE) {
            listener.onUsageStart();
        }
    }

    private void close() {
        endValue();
        if (ignoredDepth > 0) {
            ignoredDepth--;
        } else if (path[--followed] == ResponseField.USAGE) {
            listener.onUsageEnd();
        }
    }

    private void endValue() {
        if (field != null && field.isCount() && number != NO_DIGITS) {
            listener.onCount(field.counter(), number);
        }
        field = null;
    }

    /** Anything but a digit, as in null, -1 or 1.5, means that the value is no count. */
    private void readDigit(byte character, int offset) {
        if (field != null) {
            boolean isFirst = number == NO_DIGITS;
            number = Math.max(0, number) * 10 + (character - '0');
            if (character < '0' || character > '9' || number > MAX_COUNT) {
                field = null;
            } else {
                listener.onDigit(field.counter(), offset, isFirst);
            }
        }
    }
}
