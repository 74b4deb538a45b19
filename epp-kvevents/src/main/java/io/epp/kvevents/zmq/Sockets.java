package io.epp.kvevents.zmq;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import java.io.Closeable;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import jdk.net.ExtendedSocketOptions;

/** One subscriber's connections and listeners on a {@link KvEventLoop}. */
final class Sockets {
    private static final Duration HANDSHAKE = Duration.ofSeconds(2);
    private static final int BACKLOG = 1024;
    /** The kernel's buffers count against a container's memory too, and would grow to megabytes each. */
    static final int RECEIVE_BUFFER_BYTES = 64 << 10;

    /** What a key of the selector belongs to, and how it is served and closed. */
    record Owned(Sockets owner, Runnable serve, Runnable close) {}

    private final KvEventLoop loop;
    private final SubscriberStats stats;
    private final Clock clock;
    private final Clock realTime;

    private final Map<Connection, Long> handshakingSince = new HashMap<>();
    private final List<SelectionKey> pausedListeners = new ArrayList<>();

    Sockets(KvEventLoop loop, SubscriberStats stats) {
        this.loop = loop;
        this.stats = stats;
        clock = loop.clock;
        realTime = loop.realTime;
    }

    EventMemory memory() {
        return loop.memory;
    }

    SubscriberStats stats() {
        return stats;
    }

    Clock clock() {
        return clock;
    }

    /** The one buffer that all connections read through, empty and with room for at most that many bytes. */
    ByteBuffer scratch(long most) {
        return loop.scratch.clear().limit((int) Math.min(most, loop.scratch.capacity()));
    }

    /** @param opening is sent once the handshake is done */
    Connection dial(Address address, Zmtp.Role role, byte[] opening, Connection.Listener listener) throws IOException {
        SocketChannel channel = SocketChannel.open();
        Connection connection = adopt(channel, role, opening, listener);
        try {
            channel.connect(address.toSocketAddress());
        } catch (IOException | RuntimeException e) {
            connection.close();
            throw new IOException(e.getMessage(), e);
        }
        return connection;
    }

    /** Takes over a channel that is connected or is about to be, and closes it on failure. */
    Connection adopt(SocketChannel channel, Zmtp.Role role, byte[] opening, Connection.Listener listener)
            throws IOException {
        try {
            channel.configureBlocking(false);
            channel.setOption(StandardSocketOptions.SO_RCVBUF, RECEIVE_BUFFER_BYTES);
            channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
            // Publishers have no heartbeat, and a subscriber never writes, so nothing else would notice a lost node.
            channel.setOption(StandardSocketOptions.SO_KEEPALIVE, true);
            channel.setOption(ExtendedSocketOptions.TCP_KEEPIDLE, 15);
            channel.setOption(ExtendedSocketOptions.TCP_KEEPINTERVAL, 5);
            channel.setOption(ExtendedSocketOptions.TCP_KEEPCOUNT, 3);
            SelectionKey key = channel.register(loop.selector, SelectionKey.OP_CONNECT);
            var connection = new Connection(this, key, role, opening, listener);
            key.attach(new Owned(this, connection::serve, connection::close));
            // The selector does not report a connection that was made at once.
            later(connection::serve);
            return connection;
        } catch (IOException e) {
            closeQuietly(channel);
            throw e;
        }
    }

    /** Returns the port that was bound. */
    int listen(InetSocketAddress address, Consumer<SocketChannel> onAccepted) throws IOException {
        ServerSocketChannel server = ServerSocketChannel.open();
        try {
            server.setOption(StandardSocketOptions.SO_REUSEADDR, true);
            server.setOption(StandardSocketOptions.SO_RCVBUF, RECEIVE_BUFFER_BYTES);
            server.bind(address, BACKLOG).configureBlocking(false);
            SelectionKey key = server.register(loop.selector, SelectionKey.OP_ACCEPT);
            key.attach(new Owned(this, () -> accept(server, key, onAccepted), () -> closeQuietly(server)));
            return server.socket().getLocalPort();
        } catch (IOException e) {
            closeQuietly(server);
            throw e;
        }
    }

    private void accept(ServerSocketChannel server, SelectionKey key, Consumer<SocketChannel> onAccepted) {
        try {
            SocketChannel channel = server.accept();
            if (channel != null) {
                onAccepted.accept(channel);
            }
        } catch (IOException e) {
            stats.logOnce("the pool", Fault.REFUSED, "cannot accept a connection: " + e.getMessage());
            // With no file descriptor left, trying again at once would spin.
            key.interestOps(0);
            pausedListeners.add(key);
        }
    }

    void awaitHandshake(Connection connection) {
        handshakingSince.put(connection, realTime.nanos());
    }

    /** The connection's handshake is over, one way or the other. */
    void forget(Connection connection) {
        handshakingSince.remove(connection);
    }

    void tick() {
        pausedListeners.forEach(key -> key.interestOps(SelectionKey.OP_ACCEPT));
        pausedListeners.clear();

        long now = realTime.nanos();
        Map.copyOf(handshakingSince).forEach((connection, since) -> {
            if (now - since >= HANDSHAKE.toNanos()) {
                expire(connection);
            }
        });
    }

    /** If the peer turns out to have answered, the delay was the picker's own. */
    private void expire(Connection connection) {
        Connection.State before = connection.state();
        connection.serve();
        if (connection.state() == before) {
            connection.fail("no handshake in " + HANDSHAKE.toSeconds() + " s");
        } else {
            handshakingSince.replace(connection, realTime.nanos());
        }
    }

    /** Runs the task in the next turn. */
    void later(Runnable task) {
        loop.later(task);
    }

    @SuppressWarnings("EmptyCatch") // Nothing can be done about a close that fails.
    static void closeQuietly(Closeable channel) {
        try {
            channel.close();
        } catch (IOException ignored) {
            // The descriptor is released all the same.
        }
    }

    void close() {
        for (SelectionKey key : List.copyOf(loop.selector.keys())) {
            if (key.attachment() instanceof Owned owned && owned.owner().equals(this)) {
                owned.close().run();
            }
        }
    }
}
