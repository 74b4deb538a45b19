package io.epp.server.body.request;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.dynatrace.hash4j.hashing.HashStream64;
import com.dynatrace.hash4j.hashing.Hashing;
import io.epp.server.body.ByteSink;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.HexFormat;

/** Decodes a string that a client chose. A long one is cut and ends in a hash of the whole, so it stays distinct. */
public final class BoundedText implements ByteSink {
    public static final int MAX_BYTES = 512;

    private final ByteArrayOutputStream head = new ByteArrayOutputStream();
    private final HashStream64 hash = Hashing.xxh3_64().hashStream();
    private boolean cut;

    private BoundedText() {}

    static String of(byte[] body, int quote) {
        // A body may hold millions of short strings, and a hash stream for each would cost far more than reading it.
        int end = quote + 1;
        while (body[end] != '"' && end - quote <= MAX_BYTES) {
            end += body[end] == '\\' ? 2 : 1;
        }
        return end - quote <= MAX_BYTES ? whole(body, quote, end - quote) : bounded(body, quote);
    }

    private static String whole(byte[] body, int quote, int mostBytes) {
        var text = ByteBuffer.allocate(mostBytes);
        var writer = new TextWriter(body, text::put, mostBytes);
        writer.string(quote);
        writer.flush();
        return new String(text.array(), 0, text.position(), UTF_8);
    }

    private static String bounded(byte[] body, int quote) {
        var text = new BoundedText();
        var writer = new TextWriter(body, text);
        writer.string(quote);
        writer.flush();
        String head = text.head.toString(UTF_8);
        return text.cut ? head + "#" + HexFormat.of().toHexDigits(text.hash.getAsLong()) : head;
    }

    @Override
    public void write(byte[] bytes, int offset, int length) {
        int kept = Math.min(length, MAX_BYTES - head.size());
        head.write(bytes, offset, kept);
        hash.putBytes(bytes, offset, length);
        cut |= kept < length;
    }
}
