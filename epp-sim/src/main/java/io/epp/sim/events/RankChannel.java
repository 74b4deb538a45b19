package io.epp.sim.events;

import io.epp.kvevents.KvEvent;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.zeromq.ZMQ;
import org.zeromq.ZMQException;
import org.zeromq.ZMsg;

/** One rank's numbered batches: sent live, and kept for replay. The lock lets any thread use the live socket. */
final class RankChannel {
    /** vLLM's {@code buffer_steps}. */
    static final int KEPT_BATCHES = 10_000;

    private static final long KEPT_BYTES = 64 << 20;
    private static final long END_OF_REPLAY = -1;
    private static final byte[] EMPTY = {};

    private final int rank;
    private final ZMQ.Socket live;
    private final byte[] topic;
    private final EventSettings settings;
    private final Deque<byte[]> kept = new ArrayDeque<>();
    private long keptBytes;
    private long nextSequence;
    private int subscribedTopics;
    private boolean closed;

    /** The socket is an XPUB: a PUB to its peers, but one that tells of their subscriptions. */
    RankChannel(int rank, ZMQ.Socket live, byte[] topic, EventSettings settings) {
        this.rank = rank;
        this.live = live;
        this.topic = topic;
        this.settings = settings;
    }

    synchronized void publish(List<KvEvent> events) {
        byte[] payload =
                EventEncoder.encode((double) System.currentTimeMillis() / 1e3, events, rank, settings.encoding());
        if (hasSubscriber()) {
            live.sendMore(topic);
            live.sendMore(bytesOf(nextSequence));
            live.send(payload);
        }
        nextSequence++;
        if (settings.replayPort() != null) {
            kept.addLast(payload);
            keptBytes += payload.length;
            while (kept.size() > KEPT_BATCHES || keptBytes > KEPT_BYTES) {
                keptBytes -= kept.removeFirst().length;
            }
        }
    }

    synchronized boolean hasSubscriber() {
        if (closed) {
            return false;
        }
        for (byte[] change = live.recv(ZMQ.DONTWAIT); change != null; change = live.recv(ZMQ.DONTWAIT)) {
            if (change.length > 0) {
                subscribedTopics += change[0] == 1 ? 1 : -1;
            }
        }
        return subscribedTopics > 0;
    }

    synchronized void close() {
        closed = true;
        live.close();
    }

    /** Answers on the calling thread until the socket's context ends, then closes the socket. */
    void serveReplay(ZMQ.Socket router) {
        try (router) {
            for (ZMsg request = ZMsg.recvMsg(router); request != null; request = ZMsg.recvMsg(router)) {
                byte[] start = request.getLast().getData();
                // Like vLLM, ignore anything but the sender, an empty frame and a sequence number.
                if (request.size() == 3 && start.length == Long.BYTES) {
                    replay(
                            router,
                            request.getFirst().getData(),
                            ByteBuffer.wrap(start).getLong());
                }
            }
        } catch (ZMQException e) {
            if (e.getErrorCode() != ZMQ.Error.ETERM.getCode()) {
                throw e;
            }
        }
    }

    private void replay(ZMQ.Socket router, byte[] client, long start) {
        List<byte[]> payloads;
        long first;
        synchronized (this) {
            payloads = List.copyOf(kept);
            first = nextSequence - kept.size();
        }
        for (int i = 0; i < payloads.size(); i++) {
            if (Long.compareUnsigned(first + i, start) >= 0) {
                reply(router, client, topic, first + i, payloads.get(i));
            }
        }
        reply(router, client, EMPTY, END_OF_REPLAY, EMPTY);
    }

    private void reply(ZMQ.Socket router, byte[] client, byte[] topicFrame, long sequence, byte[] payload) {
        router.sendMore(client);
        router.sendMore(EMPTY);
        if (settings.encoding() == EventEncoding.MAP) {
            router.sendMore(topicFrame);
        }
        router.sendMore(bytesOf(sequence));
        router.send(payload);
    }

    private static byte[] bytesOf(long sequence) {
        return ByteBuffer.allocate(Long.BYTES).putLong(sequence).array();
    }
}
