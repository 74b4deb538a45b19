package io.epp.kvevents.zmq;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.epp.kvevents.wire.EventBatch;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import zmq.SocketBase;
import zmq.ZMQ;

/** Listens for engines that connect, and credits each message to the rank that its topic and batch name. */
final class Acceptor {
    private static final Pattern TCP = Pattern.compile("tcp://(\\*|[\\w.-]+|\\[[\\p{XDigit}:.]+]):(\\d{1,5})");
    private static final int MAX_PORT = 65535;
    private static final int MAX_RANK = 1024;
    private static final int QUEUED_MESSAGES = 64;

    private static final class Connection {
        final String ip;
        /** The batches' rank, or -1, for each stream fed. There are several only behind a forwarder. */
        final Map<RankStream, Integer> fed = new HashMap<>();

        Connection(String remote) {
            ip = remote.substring(0, remote.lastIndexOf(':'));
        }
    }

    private final Sockets sockets;
    private final SubscriberStats stats;
    private final Streams streams;
    private final SocketBase socket;
    /** Written on JeroMQ's thread, so that nothing is applied from a connection whose end has been handled. */
    private final Map<String, Connection> connections = new ConcurrentHashMap<>();

    private final Set<Integer> boundRanks = new HashSet<>(Set.of(0));
    private final String host;
    private final int port;

    Acceptor(String endpoint, String topicFilter, Sockets sockets, SubscriberStats stats, Streams streams)
            throws IOException {
        Matcher parts = TCP.matcher(endpoint);
        if (!parts.matches() || Integer.parseInt(parts.group(2)) > MAX_PORT) {
            throw new IOException(
                    "cannot listen for KV events on " + endpoint + ": expected tcp://HOST:PORT, such as tcp://*:5557");
        }
        this.sockets = sockets;
        this.stats = stats;
        this.streams = streams;
        socket = sockets.open(ZMQ.ZMQ_SUB, QUEUED_MESSAGES, this::onMessage, this::onEvent);
        socket.setSocketOpt(ZMQ.ZMQ_SUBSCRIBE, topicFilter.getBytes(UTF_8));
        host = parts.group(1);
        bind(Integer.parseInt(parts.group(2)));
        String bound = (String) socket.getSocketOptx(ZMQ.ZMQ_LAST_ENDPOINT);
        port = Integer.parseInt(bound.substring(bound.lastIndexOf(':') + 1));
    }

    int port() {
        return port;
    }

    /** An engine adds its rank to the port that it connects to. */
    void listenFor(int rank) {
        if (rank < MAX_RANK && port + rank <= MAX_PORT && boundRanks.add(rank)) {
            try {
                bind(port + rank);
            } catch (IOException e) {
                stats.logOnce("rank " + rank, Fault.UNBOUND, String.valueOf(e.getMessage()));
            }
        }
    }

    private void bind(int wanted) throws IOException {
        String endpoint = "tcp://" + host + ":" + wanted;
        try {
            String ip;
            // JeroMQ calls every failure "address in use", and takes the wildcard for IPv6 even where there is none.
            try (var probe = new ServerSocket()) {
                probe.setReuseAddress(true);
                probe.bind(new InetSocketAddress(host.equals("*") ? null : InetAddress.getByName(host), wanted));
                ip = probe.getInetAddress().getHostAddress();
            }
            if (!socket.bind("tcp://" + ip + ":" + wanted)) {
                throw new IOException("Address already in use");
            }
        } catch (IOException e) {
            throw new IOException("cannot listen for KV events on " + endpoint + ": " + e.getMessage(), e);
        }
    }

    private void onEvent(ZMQ.Event event, boolean oversize) {
        String remote = Sockets.remoteOf(event);
        if (remote == null) {
            return;
        }
        if (event.event == ZMQ.ZMQ_EVENT_ACCEPTED) {
            connections.put(remote, new Connection(remote));
            return;
        }
        Connection ended = connections.remove(remote);
        if (ended != null) {
            sockets.later(() -> onEnded(ended, oversize ? sockets.oversizeCause() : null));
        }
    }

    private void onEnded(Connection connection, @Nullable String oversize) {
        if (oversize != null && connection.fed.isEmpty()) {
            stats.count(EventCounter.OVERSIZE_MESSAGES);
            stats.logOnce(connection.ip, Fault.OVERSIZE, oversize);
        }
        connection.fed.keySet().forEach(stream -> stream.onDisconnected(connection, oversize));
    }

    private void onMessage(String remote, List<byte[]> frames) {
        stats.count(EventCounter.MESSAGES);
        Connection connection = connections.get(remote);
        if (connection == null) {
            return;
        }
        Message message = Message.ofLive(frames);
        EventBatch batch = message == null ? null : message.batch();
        if (message != null && batch != null) {
            credit(connection, message, batch.rank());
        } else if (message != null
                && connection.fed.size() == 1
                && sole(connection).isFedBy(connection)) {
            sole(connection).onLive(message);
        } else {
            stats.count(EventCounter.DECODE_ERRORS);
            stats.logOnce(connection.ip, Fault.UNDECODABLE, message == null ? Message.LIVE_FRAMES : message.damage());
        }
    }

    private static RankStream sole(Connection connection) {
        return connection.fed.keySet().iterator().next();
    }

    private void credit(Connection connection, Message message, @Nullable Integer batchRank) {
        String named = message.topic().publisher();
        String publisher = named.isEmpty() ? connection.ip : named;
        RankStream stream = streams.attribute(publisher, batchRank);
        int rank = batchRank == null ? -1 : batchRank;
        if (stream != null && (stream.isFedBy(connection) || takeOver(stream, connection, rank))) {
            stream.onLive(message);
            return;
        }
        stats.count(EventCounter.UNATTRIBUTED_MESSAGES);
        stats.logOnce(
                connection.ip,
                Fault.UNATTRIBUTED,
                "messages from " + SubscriberStats.quoted(publisher) + (rank < 0 ? "" : ", rank " + rank + ",")
                        + (stream == null
                                ? " are dropped while no single endpoint of the pool matches"
                                : " are dropped while " + stream + " has another publisher"));
    }

    /** A restarted engine may be back before its old connection is known to be dead, which then is heard no more. */
    private static boolean takeOver(RankStream stream, Connection connection, int rank) {
        Object current = stream.connection();
        if (current != null) {
            boolean successor = current instanceof Connection old
                    && old.fed.getOrDefault(stream, -1) == rank
                    && !connection.fed.containsKey(stream);
            if (!successor) {
                return false;
            }
            stream.onDisconnected(current, null);
        }
        connection.fed.keySet().removeIf(RankStream::isClosed);
        connection.fed.put(stream, rank);
        stream.onConnected(connection);
        return true;
    }
}
