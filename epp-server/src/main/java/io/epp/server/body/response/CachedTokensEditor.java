package io.epp.server.body.response;

import com.google.protobuf.ByteString;
import io.epp.server.body.ByteSink;

/** Puts another number in place of a response's {@code cached_tokens}, holding nothing back. For one thread. */
public final class CachedTokensEditor {
    private final ByteString figure;
    private final ByteSink input;
    private ByteString source = ByteString.EMPTY;
    private ByteString output = ByteString.EMPTY;
    private int consumed;

    public CachedTokensEditor(long cachedTokens, boolean events) {
        figure = ByteString.copyFromUtf8(Long.toString(cachedTokens));
        var scanner = new ResponseScanner(
                new ResponseScanner.Listener() {
                    @Override
                    public void onDigit(int counter, int offset, boolean isFirst) {
                        if (counter == UsageCounts.CACHED) {
                            replace(offset, isFirst ? figure : ByteString.EMPTY);
                        }
                    }
                },
                events);
        input = events ? new EventStreamDecoder(scanner, true) : scanner;
    }

    /** Takes the next bytes of the body, split anywhere, and returns those to send. */
    public ByteString accept(ByteString chunk) {
        source = chunk;
        consumed = 0;
        input.write(chunk.toByteArray(), 0, chunk.size());
        ByteString result = output.concat(chunk.substring(consumed));
        source = ByteString.EMPTY;
        output = ByteString.EMPTY;
        return result;
    }

    private void replace(int offset, ByteString with) {
        output = output.concat(source.substring(consumed, offset)).concat(with);
        consumed = offset + 1;
    }
}
