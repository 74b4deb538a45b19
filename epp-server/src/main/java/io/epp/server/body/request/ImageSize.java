package io.epp.server.body.request;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Base64;

/** Finds an image's size in the head of its base64 data, without decoding the image. It knows PNG, GIF, WebP and JPEG. */
final class ImageSize {
    /** A JPEG may have its metadata and a thumbnail before its size. */
    private static final int MAX_HEAD_CHARS = 96 << 10;

    private static final int MAX_PREFIX_CHARS = 100;

    private ImageSize() {}

    /** The pixels of the image in the JSON string that opens at that offset, as a data URL or as bare base64; 0 if they cannot be told. */
    static long pixelsAt(byte[] json, int quote) {
        int start = quote + 1;
        int end = start;
        while (end < json.length && end - start < MAX_HEAD_CHARS && json[end] != '"') {
            start = json[end] == ',' && end - quote < MAX_PREFIX_CHARS ? end + 1 : start;
            end++;
        }
        String text = new String(json, start, end - start, StandardCharsets.ISO_8859_1)
                .replace("\\/", "/")
                .replace("\\n", "")
                .replace("\\r", "");
        try {
            return pixelsIn(ByteBuffer.wrap(Base64.getDecoder().decode(text.substring(0, text.length() / 4 * 4))));
        } catch (IllegalArgumentException | IndexOutOfBoundsException notAnImage) {
            return 0;
        }
    }

    private static long pixelsIn(ByteBuffer head) {
        if (has(head, 1, "PNG")) {
            return Math.max(0, (long) head.getInt(16) * head.getInt(20));
        }
        if (head.getChar(0) == 0xFFD8) {
            return ofJpeg(head);
        }
        head.order(ByteOrder.LITTLE_ENDIAN);
        if (has(head, 0, "GIF")) {
            return (long) head.getChar(6) * head.getChar(8);
        }
        if (has(head, 8, "WEBPVP8X")) {
            return (1L + (head.getInt(23) >>> 8)) * (1 + (head.getInt(26) >>> 8));
        }
        if (has(head, 8, "WEBPVP8L")) {
            return (1L + (head.getInt(21) & 0x3FFF)) * (1 + (head.getInt(21) >>> 14 & 0x3FFF));
        }
        return has(head, 8, "WEBPVP8 ") ? (long) (head.getChar(26) & 0x3FFF) * (head.getChar(28) & 0x3FFF) : 0;
    }

    /** The size is in the segment that starts a frame. Three other segments have markers in the same range. */
    private static long ofJpeg(ByteBuffer head) {
        for (int at = 2; ; at += 2 + head.getChar(at + 2)) {
            int marker = head.getChar(at);
            if (marker >= 0xFFC0 && marker <= 0xFFCF && marker != 0xFFC4 && marker != 0xFFC8 && marker != 0xFFCC) {
                return (long) head.getChar(at + 5) * head.getChar(at + 7);
            }
        }
    }

    private static boolean has(ByteBuffer head, int at, String mark) {
        return head.limit() >= at + mark.length()
                && head.slice(at, mark.length()).equals(StandardCharsets.US_ASCII.encode(mark));
    }
}
