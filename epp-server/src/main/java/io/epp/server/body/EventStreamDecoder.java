package io.epp.server.body;

/** Passes the data lines of server-sent events to a scanner, one document an event. It holds no line. */
final class EventStreamDecoder implements ByteSink {
    /** The optional space after the colon is passed on: to JSON it is white space. */
    private static final String DATA_PREFIX = "data:";

    private static final int OTHER_LINE = -1;

    private final ResponseScanner scanner;
    /** How much of the prefix this line has matched, or {@link #OTHER_LINE}. */
    private int matched;

    private boolean afterCarriageReturn;

    EventStreamDecoder(ResponseScanner scanner) {
        this.scanner = scanner;
    }

    @Override
    public void write(byte[] bytes, int offset, int length) {
        int at = offset;
        int end = offset + length;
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
                at = lineEnd;
            } else if (matched != OTHER_LINE && next == DATA_PREFIX.charAt(matched)) {
                matched++;
                at++;
            } else {
                matched = OTHER_LINE;
                at = lineEnd(bytes, at, end);
            }
            afterCarriageReturn = next == '\r';
        }
    }

    private void endLine() {
        boolean blank = matched == 0;
        if (blank) {
            scanner.reset();
        }
        matched = 0;
    }

    private static int lineEnd(byte[] bytes, int from, int end) {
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
