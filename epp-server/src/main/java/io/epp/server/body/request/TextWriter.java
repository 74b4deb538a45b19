package io.epp.server.body.request;

import io.epp.server.body.ByteSink;
import io.epp.server.body.Words;

/**
 * Copies from a valid JSON body to a sink, leaving out how the JSON was escaped and spaced. It gathers the output in a
 * small buffer, because text such as source code has an escape every few bytes.
 */
final class TextWriter {
    private static final int BUFFER_BYTES = 1024;
    private static final int UNICODE_ESCAPE_BYTES = 6;

    private final byte[] body;
    private final ByteSink sink;
    private final byte[] buffer;
    private int filled;

    TextWriter(byte[] body, ByteSink sink) {
        this(body, sink, BUFFER_BYTES);
    }

    TextWriter(byte[] body, ByteSink sink, int bufferBytes) {
        buffer = new byte[bufferBytes];
        this.body = body;
        this.sink = sink;
    }

    /** Writes the text of the string whose opening quote is at that offset, as UTF-8. */
    void string(int quote) {
        textFrom(quote + 1);
    }

    /** Writes that string's text from after its first line break, if it has one. */
    void afterFirstLine(int quote) {
        int at = quote + 1;
        boolean isPastBreak = false;
        while (body[at] != '"' && !isPastBreak) {
            boolean isEscape = body[at] == '\\';
            boolean isUnicode = isEscape && body[at + 1] == 'u';
            isPastBreak = isUnicode ? codeUnit(at) == '\n' : isEscape && body[at + 1] == 'n';
            at += isUnicode ? UNICODE_ESCAPE_BYTES : isEscape ? 2 : 1;
        }
        textFrom(at);
    }

    private void textFrom(int start) {
        int at = start;
        while (body[at] != '"') {
            at = body[at] == '\\' ? unescape(at) : copyPlain(copyByte(at));
        }
    }

    /** Writes any value in a fixed spelling. Prompt-caching markers are left out, since they move every turn. */
    void json(Outline outline, int value) {
        int end = outline.after(value);
        int node = value;
        while (node < end) {
            if (outline.isName(node, Key.CACHE_CONTROL)) {
                node = outline.after(outline.nextToken(node));
                continue;
            }
            int offset = outline.offset(node);
            switch (outline.kind(node)) {
                case NAME, STRING -> {
                    put('"');
                    string(offset);
                    put('"');
                }
                case LITERAL -> literal(offset);
                default -> put(body[offset]);
            }
            node = outline.nextToken(node);
        }
    }

    void flush() {
        sink.write(buffer, 0, filled);
        filled = 0;
    }

    private void literal(int offset) {
        for (int at = offset; body[at] > ' ' && body[at] != ',' && body[at] != '}' && body[at] != ']'; at++) {
            put(body[at]);
        }
        put(',');
    }

    /** Copies up to a quote or a backslash, or while whole words fit the body and the buffer; returns where it stopped. */
    private int copyPlain(int from) {
        int to = filled;
        int room = Math.min(body.length - from, buffer.length - to);
        int copied = 0;
        for (; copied <= room - Long.BYTES; copied += Long.BYTES) {
            long word = Words.get(body, from + copied);
            Words.set(buffer, to + copied, word);
            long stops = Words.find(word, '"') | Words.find(word, '\\');
            if (stops != 0) {
                copied += Words.bytesBefore(stops);
                break;
            }
        }
        filled = to + copied;
        return from + copied;
    }

    private int copyByte(int at) {
        put(body[at]);
        return at + 1;
    }

    /** Returns the offset after the escape. */
    private int unescape(int backslash) {
        byte letter = body[backslash + 1];
        if (letter == 'u') {
            return unescapeUnicode(backslash);
        }
        put(
                switch (letter) {
                    case 'n' -> '\n';
                    case 't' -> '\t';
                    case 'r' -> '\r';
                    case 'b' -> '\b';
                    case 'f' -> '\f';
                    default -> letter;
                });
        return backslash + 2;
    }

    /** A surrogate without its partner, which Python accepts, is written like any other three-byte character. */
    private int unescapeUnicode(int backslash) {
        char unit = codeUnit(backslash);
        int next = backslash + UNICODE_ESCAPE_BYTES;
        if (Character.isHighSurrogate(unit) && body[next] == '\\' && body[next + 1] == 'u') {
            char low = codeUnit(next);
            if (Character.isLowSurrogate(low)) {
                putCodePoint(Character.toCodePoint(unit, low));
                return next + UNICODE_ESCAPE_BYTES;
            }
        }
        putCodePoint(unit);
        return next;
    }

    private char codeUnit(int backslash) {
        int unit = 0;
        for (int at = backslash + 2; at < backslash + UNICODE_ESCAPE_BYTES; at++) {
            // Of the hex digits only the letters have bit 6 set, and their low bits count from 1.
            unit = (unit << 4) | ((body[at] & 0xF) + 9 * (body[at] >> 6));
        }
        return (char) unit;
    }

    private void putCodePoint(int codePoint) {
        if (codePoint < 0x80) {
            put(codePoint);
            return;
        }
        if (codePoint < 0x800) {
            put(0xC0 | (codePoint >> 6));
        } else if (codePoint < 0x10000) {
            put(0xE0 | (codePoint >> 12));
            putContinuation(codePoint >> 6);
        } else {
            put(0xF0 | (codePoint >> 18));
            putContinuation(codePoint >> 12);
            putContinuation(codePoint >> 6);
        }
        putContinuation(codePoint);
    }

    private void putContinuation(int bits) {
        put(0x80 | (bits & 0x3F));
    }

    private void put(int value) {
        if (filled == buffer.length) {
            flush();
        }
        buffer[filled++] = (byte) value;
    }
}
