package io.epp.server.body.response;

import io.epp.server.body.ByteSink;
import io.epp.server.body.Words;

/** Passes the data lines of server-sent events to a scanner, one document an event. It holds no line. */
final class EventStreamDecoder implements ByteSink {
    /** The optional space after the colon is passed on: to JSON it is white space. */
    private static final String DATA_PREFIX = "data:";

    private static final int OTHER_LINE = -1;

    private final ResponseScanner scanner;
    private final boolean onlyForUsage;
    /** How much of the prefix this line has matched, or {@link #OTHER_LINE}. */
    private int matched;

    private boolean afterCarriageReturn;
    private boolean hasSeenData;
    private boolean betweenEvents = true;

    /** With {@code onlyForUsage}, events that cannot hold it may be left out. The first never is, since it has the response's id. */
    EventStreamDecoder(ResponseScanner scanner, boolean onlyForUsage) {
        this.onlyForUsage = onlyForUsage;
        this.scanner = scanner;
    }

    @Override
    public void write(byte[] bytes, int offset, int length) {
        int at = offset;
        int end = offset + length;
        if (onlyForUsage
                && hasSeenData
                && betweenEvents
                && length >= 2
                && bytes[end - 1] == '\n'
                && bytes[end - 2] == '\n'
                && !mayNameUsage(bytes, at, end)) {
            afterCarriageReturn = false;
            return;
        }
        while (at < end) {
            byte next = bytes[at];
            if (isLineBreak(next)) {
                if (next == '\r' || !afterCarriageReturn) {
                    endLine();
                }
                at++;
            } else if (matched == DATA_PREFIX.length()) {
                int lineEnd = lineEnd(bytes, at, end);
                scanner.write(bytes, at, lineEnd - at);
                hasSeenData = true;
                at = lineEnd;
            } else if (matched != OTHER_LINE && next == DATA_PREFIX.charAt(matched)) {
                matched++;
                at++;
            } else {
                matched = OTHER_LINE;
                at = lineEnd(bytes, at, end);
            }
            afterCarriageReturn = next == '\r';
            betweenEvents &= isLineBreak(next);
        }
    }

    /** A quick test that skips most events: any spelling of "usage" contains "sa" or a Unicode escape. */
    private static boolean mayNameUsage(byte[] bytes, int from, int end) {
        int at = from;
        for (; at < end - Long.BYTES; at += Long.BYTES) {
            long word = Words.get(bytes, at);
            long next = Words.get(bytes, at + 1);
            if (((Words.find(word, 's') & Words.find(next, 'a')) | (Words.find(word, '\\') & Words.find(next, 'u')))
                    != 0) {
                return true;
            }
        }
        for (; at < end - 1; at++) {
            if ((bytes[at] == 's' && bytes[at + 1] == 'a') || (bytes[at] == '\\' && bytes[at + 1] == 'u')) {
                return true;
            }
        }
        return false;
    }

    private void endLine() {
        boolean blank = matched == 0;
        if (blank) {
            scanner.reset();
            betweenEvents = true;
        }
        matched = 0;
    }

    static int lineEnd(byte[] bytes, int from, int end) {
        int at = from;
        for (; at <= end - Long.BYTES; at += Long.BYTES) {
            long word = Words.get(bytes, at);
            long breaks = Words.find(word, '\n') | Words.find(word, '\r');
            if (breaks != 0) {
                return at + Words.bytesBefore(breaks);
            }
        }
        while (at < end && !isLineBreak(bytes[at])) {
            at++;
        }
        return at;
    }

    private static boolean isLineBreak(byte character) {
        return character == '\n' || character == '\r';
    }
}
