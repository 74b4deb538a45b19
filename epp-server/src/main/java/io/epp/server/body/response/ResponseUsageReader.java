package io.epp.server.body.response;

import com.google.protobuf.ByteString;
import io.epp.scheduling.api.Usage;
import io.epp.server.body.ByteSink;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Chains the decoders that a response's headers call for, and feeds them. */
final class ResponseUsageReader implements UsageReader {
    private static final int WINDOW_BYTES = 1024;

    /** The copy buffer is per thread, so it stays in the processor's cache. A buffer per stream would not. */
    private static final ThreadLocal<byte[]> WINDOW = ThreadLocal.withInitial(() -> new byte[WINDOW_BYTES]);

    private final UsageCounts counts = new UsageCounts();
    private final @Nullable GzipDecoder gzip;
    private final ByteSink input;
    private final @Nullable StreamEnd end;
    private final boolean unknownEncoding;
    private boolean finished;

    ResponseUsageReader(String contentType, String contentEncoding, boolean streamRequested) {
        String type = contentType.toLowerCase(Locale.ROOT);
        boolean events = type.contains("text/event-stream") || (streamRequested && !type.contains("json"));
        var scanner = new ResponseScanner(counts, events);
        end = events ? new StreamEnd() : null;
        ByteSink decoded = end == null ? scanner : both(new EventStreamDecoder(scanner, true), end);

        String encoding = contentEncoding.strip().toLowerCase(Locale.ROOT);
        gzip = encoding.equals("gzip") || encoding.equals("x-gzip") ? new GzipDecoder(decoded) : null;
        unknownEncoding = gzip == null && !encoding.isEmpty() && !encoding.equals("identity");
        input = gzip == null ? decoded : gzip;
    }

    @Override
    public void accept(ByteString chunk) {
        byte[] window = WINDOW.get();
        int size = chunk.size();
        for (int at = 0; at < size && !finished && !failed(); at += WINDOW_BYTES) {
            // A small chunk is used as it is, because even a substring of the whole would allocate.
            ByteString piece = size <= WINDOW_BYTES ? chunk : chunk.substring(at, Math.min(size, at + WINDOW_BYTES));
            piece.copyTo(window, 0);
            input.write(window, 0, piece.size());
        }
    }

    @Override
    public @Nullable Usage finish() {
        finished = true;
        if (gzip != null) {
            gzip.release();
        }
        return failed() ? null : counts.usage();
    }

    @Override
    public @Nullable StreamEnd streamEnd() {
        return failed() ? null : end;
    }

    @Override
    public String responseId() {
        return counts.id();
    }

    private static ByteSink both(ByteSink first, ByteSink second) {
        return (bytes, offset, length) -> {
            first.write(bytes, offset, length);
            second.write(bytes, offset, length);
        };
    }

    @Override
    public boolean failed() {
        return unknownEncoding || (gzip != null && gzip.failed());
    }
}
