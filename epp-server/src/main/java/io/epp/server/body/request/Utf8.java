package io.epp.server.body.request;

import io.epp.server.body.Words;

/** Checks UTF-8 strictly, without decoding it. */
final class Utf8 {
    private Utf8() {}

    /** Lets a character pass that the end of the body cuts short, so that it is reported as a truncation. */
    static void check(byte[] body) throws BadBodyException {
        int at = 0;
        while (at < body.length) {
            while (at <= body.length - Long.BYTES && Words.isAscii(Words.get(body, at))) {
                at += Long.BYTES;
            }
            while (at < body.length && body[at] >= 0) {
                at++;
            }
            while (at < body.length && body[at] < 0) {
                at += characterLength(body, at);
            }
        }
    }

    private static int characterLength(byte[] body, int at) throws BadBodyException {
        int lead = body[at] & 0xFF;
        if (lead < 0xC2 || lead > 0xF4) {
            throw BadBodyException.invalidUtf8(at);
        }
        int length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
        // A narrower second byte rules out overlong forms, surrogates and code points past U+10FFFF.
        int lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
        int highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
        if (isOutside(body, at + 1, lowest, highest)
                || (length > 2 && isOutside(body, at + 2, 0x80, 0xBF))
                || (length > 3 && isOutside(body, at + 3, 0x80, 0xBF))) {
            throw BadBodyException.invalidUtf8(at);
        }
        return length;
    }

    private static boolean isOutside(byte[] body, int at, int lowest, int highest) {
        return at < body.length && ((body[at] & 0xFF) < lowest || (body[at] & 0xFF) > highest);
    }

    /** Whether the bytes open an object in UTF-16 or UTF-32, with or without a byte order mark. */
    static boolean isWideJson(byte[] body) {
        boolean hasZero = false;
        for (byte next : body) {
            if (next == '{') {
                return hasZero || (body.length > 1 && body[1] == 0) || body[0] == (byte) 0xFF;
            }
            if (next != 0 && next != (byte) 0xFF && next != (byte) 0xFE && !Character.isWhitespace(next)) {
                return false;
            }
            hasZero |= next == 0;
        }
        return false;
    }
}
