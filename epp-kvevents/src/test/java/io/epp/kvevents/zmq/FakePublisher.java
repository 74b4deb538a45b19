package io.epp.kvevents.zmq;

import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.kvevents.wire.Payloads;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.zeromq.SocketType;
import org.zeromq.ZContext;
import org.zeromq.ZMQ;

/** One run of one rank. Batch N stores the block N, and a test answers each replay request itself. */
final class FakePublisher implements AutoCloseable {
    private static final AtomicInteger RUNS = new AtomicInteger();

    private final ZContext context = new ZContext();
    private final ZMQ.Socket events = socket(SocketType.XPUB);
    private final ZMQ.Socket replays = socket(SocketType.ROUTER);
    private final double startedAt = RUNS.incrementAndGet();
    private byte[] asker;
    private String dialled;

    String topic = "";
    Integer rank = 0;
    boolean repliesHaveTopic = true;

    private ZMQ.Socket socket(SocketType type) {
        ZMQ.Socket socket = context.createSocket(type);
        socket.setIPv6(true);
        socket.setHandshakeIvl(2000);
        socket.setReceiveTimeOut(60_000);
        return socket;
    }

    FakePublisher bind(String host, int port) {
        events.setXpubVerbose(true);
        events.bind("tcp://" + host + ":" + port);
        return this;
    }

    FakePublisher connect(int port) {
        dialled = "tcp://127.0.0.1:" + port;
        events.connect(dialled);
        return this;
    }

    FakePublisher replayOn(int port) {
        replays.bind("tcp://127.0.0.1:" + port);
        return this;
    }

    /** What is published before a subscription arrives is lost. */
    FakePublisher awaitSubscriber() throws Exception {
        events.setReceiveTimeOut(5000);
        eventually(() -> {
            byte[] subscription = events.recv();
            // JeroMQ sometimes never greets on a connection that it has made, and its handshake timer does not always
            // end that.
            if (subscription == null && dialled != null) {
                events.disconnect(dialled);
                events.connect(dialled);
            }
            assertThat(subscription).startsWith((byte) 1);
        });
        return this;
    }

    void publish(long... sequences) {
        for (long sequence : sequences) {
            publish(sequence, batch(sequence));
        }
    }

    void publish(long sequence, byte[] payload) {
        publishFrames(topic.getBytes(UTF_8), bytesOf(sequence), payload);
    }

    void publishFrames(byte[]... frames) {
        send(events, frames);
    }

    /** Waits for a request, and returns the batch from which it asks. */
    long awaitReplayRequest() {
        asker = replays.recv();
        assertThat(asker).as("a replay request").isNotNull();
        assertThat(replays.recv()).isEmpty();
        return ByteBuffer.wrap(replays.recv()).getLong();
    }

    void reply(long... sequences) {
        for (long sequence : sequences) {
            reply(topic, sequence, batch(sequence));
        }
    }

    void reply(String replyTopic, long sequence, byte[] payload) {
        if (repliesHaveTopic) {
            send(replays, asker, new byte[0], replyTopic.getBytes(UTF_8), bytesOf(sequence), payload);
        } else {
            send(replays, asker, new byte[0], bytesOf(sequence), payload);
        }
    }

    /** Expects a request from that batch, and answers it with these and the end marker. */
    void replay(long from, long... sequences) {
        assertThat(awaitReplayRequest()).isEqualTo(from);
        reply(sequences);
        reply("", -1, new byte[0]);
    }

    private byte[] batch(long block) {
        return batch(startedAt, block, rank, 0);
    }

    /** The padding goes into a field that is passed over. */
    static byte[] batch(double startedAt, long block, Integer rank, int padding) {
        Map<String, Object> event = Map.of(
                "type",
                "BlockStored",
                "block_hashes",
                List.of(block),
                "parent_block_hash",
                0,
                "token_ids",
                List.of(1),
                "block_size",
                1);
        if (padding > 0) {
            return Payloads.pack(Arrays.asList(startedAt, List.of(event), rank, "x".repeat(padding)));
        }
        return Payloads.pack(Arrays.asList(startedAt, List.of(event), rank));
    }

    private static byte[] bytesOf(long sequence) {
        return ByteBuffer.allocate(Long.BYTES).putLong(sequence).array();
    }

    private static void send(ZMQ.Socket socket, byte[]... frames) {
        for (int i = 0; i < frames.length; i++) {
            socket.send(frames[i], i < frames.length - 1 ? ZMQ.SNDMORE : 0);
        }
    }

    @Override
    public void close() {
        context.close();
    }
}
