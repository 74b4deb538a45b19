package io.epp.server.body.request;

import java.util.Arrays;

/** Checks a body's grammar and notes where its tokens are, in one pass and without recursion. */
final class OutlineReader {
    private final byte[] body;
    private final int maxDepth;
    private final JsonScanner scanner;
    private final Outline outline;

    /** By depth, where the value that is being read starts; 0 between values. */
    private final int[] valueStarts = new int[JsonText.NOTED_DEPTH + 1];

    /** By depth, whether the open bracket is an object's. */
    private boolean[] isObject = new boolean[16];

    private int depth;
    private Key topLevelKey = Key.OTHER;

    private OutlineReader(byte[] body, int maxDepth) {
        this.body = body;
        this.maxDepth = maxDepth;
        scanner = new JsonScanner(body);
        outline = new Outline(body);
    }

    static Outline read(byte[] body, int maxDepth) throws BadBodyException {
        Utf8.check(body);
        return new OutlineReader(body, maxDepth).read();
    }

    private Outline read() throws BadBodyException {
        boolean hasJustOpened = readValue();
        while (depth > 0) {
            char closing = isObject[depth] ? '}' : ']';
            if (scanner.peek() == closing) {
                outline.close(beginToken(false));
                scanner.skip(closing);
                depth--;
                hasJustOpened = false;
                continue;
            }
            if (!hasJustOpened) {
                scanner.skip(',');
            }
            if (isObject[depth]) {
                readName();
            }
            hasJustOpened = readValue();
        }
        scanner.checkEnd();
        return outline;
    }

    private void readName() throws BadBodyException {
        int quote = beginToken(false);
        boolean hasEscape = scanner.skipString();
        Key key = Key.of(body, quote, scanner.offset(), hasEscape);
        scanner.skip(':');
        outline.addName(quote, key);
        if (depth == 1) {
            topLevelKey = key;
        }
    }

    /** Reads a scalar, or the bracket that opens an object or an array. Returns true for a bracket. */
    private boolean readValue() throws BadBodyException {
        int offset = beginToken(true);
        if (depth == 1) {
            outline.setTopLevel(topLevelKey, offset);
        }
        byte first = body[offset];
        if (first != '{' && first != '[') {
            scanner.skipScalar();
            outline.addScalar(offset);
            return false;
        }
        if (++depth > maxDepth) {
            throw BadBodyException.tooDeep(maxDepth, offset);
        }
        if (depth == isObject.length) {
            isObject = Arrays.copyOf(isObject, depth * 2);
        }
        isObject[depth] = first == '{';
        scanner.skip((char) first);
        outline.open(offset);
        return true;
    }

    /** Gives the next token's offset. Any token ends the value before it at the same depth, which is noted if long. */
    private int beginToken(boolean isValue) throws BadBodyException {
        scanner.peek();
        int offset = scanner.offset();
        if (depth <= JsonText.NOTED_DEPTH) {
            int previous = valueStarts[depth];
            if (previous > 0 && offset - previous >= JsonText.NOTED_BYTES) {
                outline.addLongValue(previous, offset);
            }
            valueStarts[depth] = isValue ? offset : 0;
        }
        return offset;
    }
}
