package io.epp.kvevents.zmq;

import io.epp.datastore.Address;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;
import zmq.Ctx;
import zmq.Mailbox;
import zmq.Msg;
import zmq.SocketBase;
import zmq.ZError;
import zmq.ZMQ;
import zmq.io.Metadata;
import zmq.msg.MsgAllocatorHeap;
import zmq.util.Errno;

/**
 * Lets one thread wait on all sockets, and hides what is peculiar to JeroMQ. It uses the library's lower layer, the only
 * one that shows a connection's own channel and the reason for its end.
 */
final class Sockets implements AutoCloseable {
    private static final int HANDSHAKE_MILLIS = 2000;

    private static final int MAX_FRAMES = 5;
    private static final int MESSAGES_PER_TURN = 64;

    interface Receiver {
        /** {@code remote} is the address of the connection's other end, spelt as {@link #remoteOf} does. */
        void onMessage(String remote, List<byte[]> frames);
    }

    /** Called on JeroMQ's thread, and for an event that precedes a message, before that is received. */
    interface Watcher {
        void onEvent(ZMQ.Event event, boolean oversize);
    }

    private record Open(SocketBase socket, Receiver receiver) {}

    private final Ctx context = ZMQ.createContext();
    private final LostConnections lostConnections = new LostConnections(context);
    private final Selector selector;
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();
    private final List<Open> open = new ArrayList<>();
    private final int maxMessageBytes;

    Sockets(int maxMessageBytes, SubscriberStats stats) {
        this.maxMessageBytes = maxMessageBytes;
        context.setUncaughtExceptionHandler((thread, defect) -> stats.logOnce(thread.getName(), defect));
        context.setNotificationExceptionHandler((thread, defect) -> {
            if (!isLateWakeUp(defect)) {
                stats.logOnce(thread.getName(), defect);
            }
        });
        try {
            selector = Selector.open();
        } catch (IOException e) {
            throw new UncheckedIOException("cannot wait for KV events: " + e.getMessage(), e);
        }
    }

    /** JeroMQ 0.6.0 wakes a socket after handing it a command, by when the socket may have acted on it and closed. */
    static boolean isLateWakeUp(Throwable defect) {
        return defect.getCause() instanceof ClosedChannelException
                && Arrays.stream(defect.getStackTrace())
                        .anyMatch(frame -> frame.getClassName().equals(Mailbox.class.getName()));
    }

    /** At most {@code queued} messages of each connection wait to be read; then TCP holds it back. */
    SocketBase open(int type, int queued, Receiver receiver, Watcher watcher) {
        SocketBase socket = context.createSocket(type);
        socket.setSocketOpt(ZMQ.ZMQ_LINGER, 0);
        socket.setSocketOpt(ZMQ.ZMQ_IPV6, true);
        socket.setSocketOpt(ZMQ.ZMQ_RCVHWM, queued);
        socket.setSocketOpt(ZMQ.ZMQ_MAXMSGSIZE, (long) maxMessageBytes);
        socket.setSocketOpt(ZMQ.ZMQ_MSG_ALLOCATOR, new MsgAllocatorHeap());
        socket.setSocketOpt(ZMQ.ZMQ_HANDSHAKE_IVL, HANDSHAKE_MILLIS);
        socket.setSocketOpt(ZMQ.ZMQ_BACKLOG, 1024);
        socket.setSocketOpt(ZMQ.ZMQ_RECONNECT_IVL, 250);
        socket.setSocketOpt(ZMQ.ZMQ_RECONNECT_IVL_MAX, 10_000);
        // Publishers have no heartbeat, and a subscriber never writes, so nothing else would notice a lost node.
        socket.setSocketOpt(ZMQ.ZMQ_TCP_KEEPALIVE, 1);
        socket.setSocketOpt(ZMQ.ZMQ_TCP_KEEPALIVE_IDLE, 15);
        socket.setSocketOpt(ZMQ.ZMQ_TCP_KEEPALIVE_INTVL, 5);
        socket.setSocketOpt(ZMQ.ZMQ_TCP_KEEPALIVE_CNT, 3);
        socket.setEventHook(
                event -> {
                    if (event.event == ZMQ.ZMQ_EVENT_CONNECTED) {
                        lostConnections.onConnected((SocketChannel) event.arg);
                    } else {
                        watcher.onEvent(event, takeOversize());
                    }
                },
                ZMQ.ZMQ_EVENT_ACCEPTED
                        | ZMQ.ZMQ_EVENT_CONNECTED
                        | ZMQ.ZMQ_EVENT_HANDSHAKE_PROTOCOL
                        | ZMQ.ZMQ_EVENT_CONNECT_RETRIED
                        | ZMQ.ZMQ_EVENT_DISCONNECTED);
        try {
            socket.getFD().register(selector, SelectionKey.OP_READ);
        } catch (IOException e) {
            socket.close();
            throw new UncheckedIOException(e);
        }
        open.add(new Open(socket, receiver));
        return socket;
    }

    void close(SocketBase socket) {
        open.removeIf(each -> each.socket().equals(socket));
        socket.getFD().keyFor(selector).cancel();
        socket.close();
    }

    void tick() {
        lostConnections.recover();
    }

    /** Runs the task in the next turn. Any thread. */
    void later(Runnable task) {
        tasks.add(task);
        selector.wakeup();
    }

    /** Runs tasks and receivers, or, if there is nothing to do, waits at most that long for something. */
    void turn(long waitMillis) throws IOException {
        boolean busy = runTasks();
        for (Open each : List.copyOf(open)) {
            for (int left = MESSAGES_PER_TURN; left > 0 && open.contains(each) && receive(each); left--) {
                busy = true;
            }
        }
        // A socket signals only what has arrived since it was last found empty, so a turn that did anything is followed
        // by another.
        if (busy) {
            selector.selectNow();
        } else {
            selector.select(waitMillis);
        }
        selector.selectedKeys().clear();
    }

    private boolean runTasks() {
        boolean ran = false;
        for (Runnable task = tasks.poll(); task != null; task = tasks.poll()) {
            task.run();
            ran = true;
        }
        return ran;
    }

    String oversizeCause() {
        return "a message is larger than the limit of " + maxMessageBytes + " bytes, and was dropped";
    }

    static String urlOf(Address address) {
        return "tcp://" + address;
    }

    static String remoteOf(Address address) {
        return new zmq.io.net.Address(address.toSocketAddress()).address();
    }

    /** JeroMQ takes any greeting that it does not know for the protocol's first version. */
    static boolean isZeroMq(ZMQ.Event handshake) {
        return handshake.arg instanceof Integer version && version >= 3;
    }

    /** The address that was dialled, for an event of a socket that dials. */
    static Address dialledOf(ZMQ.Event event) {
        return Address.parse(event.addr.substring("tcp://".length()));
    }

    /** The remote address, for an event that carries a channel; null if that is not connected. */
    static @Nullable String remoteOf(ZMQ.Event event) {
        var remote =
                event.arg instanceof SocketChannel channel ? channel.socket().getRemoteSocketAddress() : null;
        return remote == null ? null : new zmq.io.net.Address(remote).address();
    }

    @Override
    public void close() throws IOException {
        selector.close();
        open.forEach(each -> each.socket().close());
        context.terminate();
    }

    /** The event for a frame that is too long is like any other end of a connection, but for its thread's error number. */
    private static boolean takeOversize() {
        var errno = new Errno();
        boolean oversize = errno.is(ZError.EMSGSIZE);
        if (oversize) {
            errno.set(0);
        }
        return oversize;
    }

    private static boolean receive(Open from) {
        Msg frame = from.socket().recv(ZMQ.ZMQ_DONTWAIT);
        if (frame == null) {
            return false;
        }
        Metadata metadata = frame.getMetadata();
        String remote = metadata == null ? null : metadata.get(Metadata.PEER_ADDRESS);
        List<byte[]> frames = new ArrayList<>(MAX_FRAMES);
        while (frame != null) {
            if (frames.size() < MAX_FRAMES) {
                frames.add(frame.data());
            }
            frame = frame.hasMore() ? from.socket().recv(ZMQ.ZMQ_DONTWAIT) : null;
        }
        from.receiver().onMessage(remote == null ? "" : remote, frames);
        return true;
    }
}
