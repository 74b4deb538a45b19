package io.epp.server.state;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.output.CommandOutput;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.CommandKeyword;
import io.lettuce.core.protocol.CommandType;
import java.nio.ByteBuffer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Follows one stream of the store. Each entry's message is handed on as soon as it has arrived, on the connection's own
 * thread, so no more than one is in memory however many a reply has. One thread at a time may call.
 */
final class StreamReader {
    static final String FIELD = "m";

    private static final int READ_AT_ONCE = 100;
    private static final long WAIT_MILLIS = 500;

    private final String key;
    private final Consumer<byte[]> sink;
    /** It moves on when an entry begins, so that one that is too large to read is not asked for again. */
    private volatile String lastId = "0-0";

    /** @param sink gets an empty message for an entry that has none */
    StreamReader(String key, Consumer<byte[]> sink) {
        this.key = key;
        this.sink = sink;
    }

    void skipToEnd(StatefulRedisConnection<String, byte[]> connection) {
        lastId = "0-0";
        var arguments = new CommandArgs<>(StoreClient.CODEC)
                .addKey(key)
                .add("+")
                .add("-")
                .add(CommandKeyword.COUNT)
                .add(1);
        connection.sync().dispatch(CommandType.XREVRANGE, new Entries(false, message -> {}), arguments);
    }

    /** Hands on the next entries, and waits briefly if there are none. */
    void readNext(StatefulRedisConnection<String, byte[]> connection) {
        var arguments = new CommandArgs<>(StoreClient.CODEC)
                .add(CommandKeyword.BLOCK)
                .add(WAIT_MILLIS)
                .add(CommandKeyword.COUNT)
                .add(READ_AT_ONCE)
                .add("STREAMS")
                .addKey(key)
                .add(lastId);
        connection.sync().dispatch(CommandType.XREAD, new Entries(true, sink), arguments);
    }

    /** A reply's strings are the stream's key, if it names one, then for each entry an id and a list of names and values. */
    private final class Entries extends CommandOutput<String, byte[], Boolean> {
        private final Consumer<byte[]> onMessage;
        private boolean awaitsKey;
        private boolean awaitsList;
        private int stringsLeft;
        private boolean isMessageNext;
        private byte[] message = new byte[0];

        Entries(boolean namesKey, Consumer<byte[]> onMessage) {
            super(StoreClient.CODEC, true);
            this.onMessage = onMessage;
            awaitsKey = namesKey;
        }

        @Override
        public void multi(int count) {
            if (awaitsList) {
                awaitsList = false;
                stringsLeft = Math.max(0, count);
            }
        }

        @Override
        public void set(@Nullable ByteBuffer bytes) {
            if (bytes == null || awaitsKey) {
                awaitsKey = false;
            } else if (stringsLeft == 0) {
                lastId = US_ASCII.decode(bytes).toString();
                awaitsList = true;
            } else if (stringsLeft-- % 2 == 0) {
                isMessageNext = bytes.equals(US_ASCII.encode(FIELD));
            } else {
                onValue(bytes);
            }
        }

        private void onValue(ByteBuffer bytes) {
            if (isMessageNext) {
                message = codec.decodeValue(bytes);
            }
            if (stringsLeft == 0) {
                onMessage.accept(message);
                message = new byte[0];
            }
        }
    }
}
