package io.epp.server.body;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import tools.jackson.core.io.JsonStringEncoder;

/** A known text as a JSON string: it writes one spelling and recognises them all, in bytes that may be cut or broken. */
public final class JsonString {
    public static final int DIFFERENT = -1;

    private static final ByteString QUOTE = ByteString.copyFromUtf8("\"");
    private static final String SHORT_ESCAPED = "\"\\/\b\f\n\r\t";
    private static final String SHORT_ESCAPES = "\"\\/bfnrt";

    private final byte[] utf8;
    private final String text;

    public JsonString(String text) {
        utf8 = text.getBytes(UTF_8);
        // The round trip replaces unpaired surrogates, so that both forms hold the same characters.
        this.text = new String(utf8, UTF_8);
    }

    public ByteString quoted() {
        return QUOTE.concat(ByteString.copyFrom(JsonStringEncoder.getInstance().quoteAsUTF8(text)))
                .concat(QUOTE);
    }

    /**
     * Compares the text with the inside of a string that starts at {@code from}.
     *
     * @return the offset after the text; more than the size if the bytes agree but stop short; or {@link #DIFFERENT}
     */
    public int endOfText(ByteString json, int from) {
        int at = from;
        int unit = 0;
        int utf8Offset = 0;
        while (unit < text.length() && at != DIFFERENT) {
            if (at >= json.size()) {
                return json.size() + 1;
            }
            int codePoint = text.codePointAt(unit);
            int width = codePoint < 0x80 ? 1 : codePoint < 0x800 ? 2 : codePoint < 0x10000 ? 3 : 4;
            if (json.byteAt(at) == '\\') {
                at = afterEscape(json, at, codePoint);
            } else {
                at = codePoint < ' ' || codePoint == '"' ? DIFFERENT : afterPlain(json, at, utf8Offset, width);
            }
            unit += Character.charCount(codePoint);
            utf8Offset += width;
        }
        return at;
    }

    private int afterPlain(ByteString json, int at, int utf8Offset, int width) {
        for (int i = 0; i < width; i++) {
            if (differs(json, at + i, utf8[utf8Offset + i])) {
                return DIFFERENT;
            }
        }
        return at + width;
    }

    private static int afterEscape(ByteString json, int backslash, int codePoint) {
        int shortForm = SHORT_ESCAPED.indexOf(codePoint);
        if (shortForm >= 0 && !differs(json, backslash + 1, SHORT_ESCAPES.charAt(shortForm))) {
            return backslash + 2;
        }
        if (Character.isBmpCodePoint(codePoint)) {
            return afterUnicodeEscape(json, backslash, codePoint);
        }
        int low = afterUnicodeEscape(json, backslash, Character.highSurrogate(codePoint));
        return low == DIFFERENT ? DIFFERENT : afterUnicodeEscape(json, low, Character.lowSurrogate(codePoint));
    }

    private static int afterUnicodeEscape(ByteString json, int backslash, int unit) {
        if (differs(json, backslash, '\\') || differs(json, backslash + 1, 'u')) {
            return DIFFERENT;
        }
        int at = backslash + 2;
        for (int shift = 12; shift >= 0; shift -= 4, at++) {
            if (at < json.size() && Character.digit(json.byteAt(at) & 0xFF, 16) != ((unit >> shift) & 0xF)) {
                return DIFFERENT;
            }
        }
        return at;
    }

    /** A byte that has not arrived may still agree. */
    private static boolean differs(ByteString json, int at, int expected) {
        return at < json.size() && json.byteAt(at) != expected;
    }
}
