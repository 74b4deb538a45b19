package io.epp.server.body.response;

import com.google.protobuf.ByteString;
import io.epp.server.body.ByteSink;
import io.epp.server.body.JsonString;

/**
 * Splices the client's name over each model value that is the target. The scanner tells only where a value opens. The
 * comparison reads the raw bytes from there, so a value that a line break cuts off is released like any other mismatch.
 */
final class ResponseModelRestorer implements ModelRestorer, ResponseScanner.Listener {
    /** Holds an ordinary streamed chunk whole, and is small enough to keep for every open stream. */
    private static final int WINDOW_BYTES = 1024;

    private final byte[] window = new byte[WINDOW_BYTES];
    private final JsonString target;
    private final ByteString clientModel;
    private final ByteSink input;

    /** An unfinished value that agrees with the target so far, from its opening quote. */
    private ByteString held = ByteString.EMPTY;

    /** While a chunk is read: what was held, then the chunk. Both offsets below count from its start. */
    private ByteString source = ByteString.EMPTY;

    private int windowStart;
    private int consumed;
    private ByteString output = ByteString.EMPTY;

    ResponseModelRestorer(String target, String clientModel, boolean events) {
        this.target = new JsonString(target);
        this.clientModel = new JsonString(clientModel).quoted();
        var scanner = new ResponseScanner(this, events);
        input = events ? new EventStreamDecoder(scanner, false) : scanner;
    }

    @Override
    public ByteString accept(ByteString chunk) {
        int scanned = held.size();
        source = release().concat(chunk);
        consumed = 0;
        if (scanned > 0) {
            restoreValueAt(0);
        }
        for (windowStart = scanned; windowStart < source.size(); windowStart += WINDOW_BYTES) {
            ByteString piece = source.substring(windowStart, Math.min(source.size(), windowStart + WINDOW_BYTES));
            piece.copyTo(window, 0);
            input.write(window, 0, piece.size());
        }
        boolean untouched = consumed == 0 && held.isEmpty();
        ByteString result = untouched ? source : output.concat(source.substring(consumed, source.size() - held.size()));
        source = ByteString.EMPTY;
        output = ByteString.EMPTY;
        return result;
    }

    @Override
    public ByteString finish() {
        return release();
    }

    @Override
    public void onModel(int quote) {
        restoreValueAt(windowStart + quote);
    }

    private void restoreValueAt(int quote) {
        int end = target.endOfText(source, quote + 1);
        if (end >= source.size()) {
            // A substring would keep the whole chunk alive.
            held = ByteString.copyFrom(source.substring(quote).toByteArray());
        } else if (end != JsonString.DIFFERENT && source.byteAt(end) == '"') {
            output = output.concat(source.substring(consumed, quote)).concat(clientModel);
            consumed = end + 1;
        }
    }

    private ByteString release() {
        ByteString released = held;
        held = ByteString.EMPTY;
        return released;
    }
}
