package io.epp.kvevents.zmq;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import zmq.Msg;
import zmq.SocketBase;
import zmq.ZMQ;

/** Asks engines for batches again, a few at a time. Each request has its own socket, so no late reply can mislead. */
final class Replays {
    static final Duration TIMEOUT = Duration.ofSeconds(5);

    private static final int AT_ONCE = 32;
    /** An engine drops the replies that wait too long, so more of them are let in than of live messages. */
    private static final int QUEUED_MESSAGES = 1000;

    interface Listener {
        void onReplayed(Message message);

        /** The failure is null if the end marker came. */
        void onReplayEnded(@Nullable String failure);
    }

    final class Request {
        private final Address address;
        private final long from;
        private final Listener listener;
        private @Nullable SocketBase socket;
        private boolean handshaken;
        private boolean redialling;
        private long newest;
        private long advancedAt;

        private Request(Address address, long from, Listener listener) {
            this.address = address;
            this.from = from;
            this.listener = listener;
            newest = from - 1;
        }

        boolean isRunning() {
            return socket != null;
        }

        /** The listener hears no more. */
        void cancel() {
            waiting.remove(this);
            if (socket != null) {
                sockets.close(socket);
                socket = null;
                running.remove(this);
                sockets.later(Replays.this::startWaiting);
            }
        }

        private void start() {
            advancedAt = clock.nanos();
            SocketBase dealer = sockets.open(
                    ZMQ.ZMQ_DEALER,
                    QUEUED_MESSAGES,
                    (remote, frames) -> onReply(frames),
                    (event, oversize) -> sockets.later(() -> onEvent(event, oversize)));
            socket = dealer;
            running.add(this);
            dealer.connect(Sockets.urlOf(address));
            dealer.send(new Msg(), ZMQ.ZMQ_SNDMORE | ZMQ.ZMQ_DONTWAIT);
            dealer.send(new Msg(ByteBuffer.allocate(Long.BYTES).putLong(from).array()), ZMQ.ZMQ_DONTWAIT);
        }

        private void onEvent(ZMQ.Event event, boolean oversize) {
            if (event.event == ZMQ.ZMQ_EVENT_HANDSHAKE_PROTOCOL) {
                handshaken = true;
            } else if (oversize) {
                stats.count(EventCounter.OVERSIZE_MESSAGES);
                end(sockets.oversizeCause());
            } else if (handshaken) {
                end("the connection was closed");
            } else if (event.event == ZMQ.ZMQ_EVENT_DISCONNECTED) {
                // The request has not left yet, and goes with the next connection.
                redialling = true;
            } else if (!redialling) {
                end("nothing accepts connections there");
            }
        }

        private void onReply(List<byte[]> frames) {
            if (Message.isEndOfReplay(frames)) {
                end(null);
                return;
            }
            stats.count(EventCounter.MESSAGES);
            Message message = Message.ofReplayed(frames);
            if (message == null) {
                stats.count(EventCounter.DECODE_ERRORS);
                end("a reply does not end in an 8-byte sequence and a payload");
            } else if (message.sequence() > newest) {
                newest = message.sequence();
                advancedAt = clock.nanos();
                listener.onReplayed(message);
            }
        }

        private void end(@Nullable String failure) {
            if (isRunning()) {
                cancel();
                listener.onReplayEnded(failure);
            }
        }
    }

    private final Sockets sockets;
    private final SubscriberStats stats;
    private final Clock clock;
    private final Set<Request> waiting = new LinkedHashSet<>();
    private final Set<Request> running = new LinkedHashSet<>();

    Replays(Sockets sockets, SubscriberStats stats, Clock clock) {
        this.sockets = sockets;
        this.stats = stats;
        this.clock = clock;
    }

    /** The listener is never called from within this call. */
    Request ask(Address address, long from, Listener listener) {
        var request = new Request(address, from, listener);
        waiting.add(request);
        sockets.later(this::startWaiting);
        return request;
    }

    void tick(long now) {
        for (Request request : List.copyOf(running)) {
            if (now - request.advancedAt >= TIMEOUT.toNanos()) {
                request.end("no reply for " + TIMEOUT.toSeconds() + " s");
            }
        }
    }

    private void startWaiting() {
        while (running.size() < AT_ONCE && !waiting.isEmpty()) {
            Request request = waiting.iterator().next();
            waiting.remove(request);
            try {
                request.start();
            } catch (RuntimeException noSocket) {
                request.cancel();
                request.listener.onReplayEnded("cannot open a socket: " + noSocket.getMessage());
            }
        }
    }
}
