package io.epp.server.body.request;

import io.epp.server.body.Words;
import java.util.HexFormat;

/**
 * Steps over the tokens of a body and checks their spelling, by the rules of Python's parser. It decodes nothing and
 * allocates nothing. A JSON library decodes every key and number, at several times their size, and keeps a table of keys.
 */
final class JsonScanner {
    private static final String SHORT_ESCAPES = "\"\\/bfnrt";

    private final byte[] body;
    private int at;

    /** The body's UTF-8 must have been checked. A byte order mark is skipped. */
    JsonScanner(byte[] body) {
        this.body = body;
        boolean hasMark =
                body.length >= 3 && body[0] == (byte) 0xEF && body[1] == (byte) 0xBB && body[2] == (byte) 0xBF;
        at = hasMark ? 3 : 0;
    }

    /** The offset of the first byte that has not been stepped over. */
    int offset() {
        return at;
    }

    /** Skips white space and gives the first byte of the next token. */
    byte peek() throws BadBodyException {
        skipSpace();
        return current();
    }

    /** Steps over a bracket, comma or colon, which must come next. */
    void skip(char punctuation) throws BadBodyException {
        if (peek() != punctuation) {
            throw BadBodyException.brokenJson(at);
        }
        at++;
    }

    /** Steps over the string, number or word that comes next. */
    void skipScalar() throws BadBodyException {
        switch (peek()) {
            case '"' -> skipString();
            case 't' -> skipWord("true");
            case 'f' -> skipWord("false");
            case 'n' -> skipWord("null");
            case 'N' -> skipWord("NaN");
            default -> skipNumber();
        }
    }

    /** Steps over the string that must come next, and returns whether it has an escape. */
    boolean skipString() throws BadBodyException {
        skip('"');
        boolean hasEscape = false;
        for (byte next = skipPlainText(); next != '"'; next = skipPlainText()) {
            if (next != '\\') {
                throw BadBodyException.brokenJson(at);
            }
            skipEscape();
            hasEscape = true;
        }
        at++;
        return hasEscape;
    }

    void checkEnd() throws BadBodyException {
        skipSpace();
        if (at < body.length) {
            throw BadBodyException.trailingGarbage(at);
        }
    }

    /** Stops at a quote, a backslash or a control character, and gives it. */
    private byte skipPlainText() throws BadBodyException {
        int next = at;
        for (; next <= body.length - Long.BYTES; next += Long.BYTES) {
            long word = Words.get(body, next);
            long stops = Words.find(word, '"') | Words.find(word, '\\') | Words.findControl(word);
            if (stops != 0) {
                at = next + Words.bytesBefore(stops);
                return body[at];
            }
        }
        at = next;
        while (current() != '"' && body[at] != '\\' && (body[at] & 0xFF) >= ' ') {
            at++;
        }
        return body[at];
    }

    private void skipEscape() throws BadBodyException {
        at++;
        if (current() == 'u') {
            for (int digit = 0; digit < 4; digit++) {
                at++;
                if (!HexFormat.isHexDigit(current())) {
                    throw BadBodyException.brokenJson(at);
                }
            }
        } else if (SHORT_ESCAPES.indexOf(body[at]) < 0) {
            throw BadBodyException.brokenJson(at);
        }
        at++;
    }

    private void skipWord(String word) throws BadBodyException {
        int start = at;
        for (int i = 0; i < word.length(); i++, at++) {
            if (current() != word.charAt(i)) {
                throw BadBodyException.brokenJson(start);
            }
        }
    }

    private void skipNumber() throws BadBodyException {
        skipIf('-');
        if (current() == 'I') {
            skipWord("Infinity");
            return;
        }
        if (!skipIf('0')) {
            skipDigits();
        }
        if (skipIf('.')) {
            skipDigits();
        }
        if (skipIf('e') || skipIf('E')) {
            if (!skipIf('+')) {
                skipIf('-');
            }
            skipDigits();
        }
    }

    private void skipDigits() throws BadBodyException {
        if (!isDigit(current())) {
            throw BadBodyException.brokenJson(at);
        }
        while (at < body.length && isDigit(body[at])) {
            at++;
        }
    }

    private boolean skipIf(char expected) {
        boolean isThere = at < body.length && body[at] == expected;
        if (isThere) {
            at++;
        }
        return isThere;
    }

    private void skipSpace() {
        while (at < body.length && (body[at] == ' ' || body[at] == '\n' || body[at] == '\r' || body[at] == '\t')) {
            at++;
        }
    }

    private byte current() throws BadBodyException {
        if (at == body.length) {
            throw BadBodyException.truncated(body.length);
        }
        return body[at];
    }

    private static boolean isDigit(byte next) {
        return next >= '0' && next <= '9';
    }
}
