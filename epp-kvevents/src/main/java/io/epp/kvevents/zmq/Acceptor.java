package io.epp.kvevents.zmq;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.epp.kvevents.wire.EventBatch;
import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.SocketChannel;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Listens for engines that connect, and credits each message to the rank that its topic and batch name. */
final class Acceptor {
    private static final Pattern TCP = Pattern.compile("tcp://(\\*|[\\w.-]+|\\[[\\p{XDigit}:.]+]):(\\d{1,5})");
    private static final int MAX_PORT = 65535;
    private static final int MAX_RANK = 1024;
    /** Beyond two for each endpoint, its own and its successor's. Engines connect before they join the pool. */
    static final int SPARE_CONNECTIONS = 256;

    /** One engine's connection. */
    private final class Peer implements Connection.Listener {
        final String ip;
        /** The batches' rank, or -1, for each stream fed. There are several only behind a forwarder. */
        final Map<RankStream, Integer> fed = new HashMap<>();

        Peer(String ip) {
            this.ip = ip;
        }

        @Override
        public void onMessage(Frames frames) {
            byte[] topic = frames.parts().get(0);
            if (Arrays.equals(topic, 0, Math.min(topic.length, filter.length), filter, 0, filter.length)) {
                receive(this, frames);
            }
        }

        @Override
        public void onEnded(Connection.State reached, String cause) {
            connections--;
            fed.keySet().forEach(stream -> stream.onDisconnected(this));
        }
    }

    private final Sockets sockets;
    private final SubscriberStats stats;
    private final Streams streams;
    private final byte[] filter;
    private final Set<Integer> boundRanks = new HashSet<>(Set.of(0));
    private final String host;
    private final int port;
    private int connections;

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
        filter = topicFilter.getBytes(UTF_8);
        host = parts.group(1);
        port = bind(Integer.parseInt(parts.group(2)));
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

    private int bind(int wanted) throws IOException {
        try {
            return sockets.listen(
                    new InetSocketAddress(host.equals("*") ? null : InetAddress.getByName(host), wanted),
                    this::onAccepted);
        } catch (IOException e) {
            throw new IOException(
                    "cannot listen for KV events on tcp://" + host + ":" + wanted + ": " + e.getMessage(), e);
        }
    }

    private void onAccepted(SocketChannel channel) {
        InetAddress remote = channel.socket().getInetAddress();
        int limit = 2 * streams.directory().publishers().size() + SPARE_CONNECTIONS;
        if (connections >= limit) {
            stats.count(EventCounter.REFUSED_CONNECTIONS);
            stats.logOnce(
                    "the pool",
                    Fault.REFUSED,
                    "a connection from " + remote.getHostAddress() + " is refused, since " + limit + " are open");
            Sockets.closeQuietly(channel);
            return;
        }
        String ip = remote instanceof Inet6Address ? "[" + remote.getHostAddress() + "]" : remote.getHostAddress();
        try {
            sockets.adopt(channel, Zmtp.Role.SUB, Zmtp.subscription(filter), new Peer(ip));
            connections++;
        } catch (IOException e) {
            stats.logOnce(ip, Fault.DISCONNECTED, "the connection was lost: " + e.getMessage());
        }
    }

    private void receive(Peer peer, Frames frames) {
        stats.count(EventCounter.MESSAGES);
        Message message = Message.ofLive(frames);
        EventBatch batch = message == null ? null : message.batch();
        if (message != null && batch != null) {
            credit(peer, message, batch.rank());
        } else if (message != null && peer.fed.size() == 1 && sole(peer).isFedBy(peer)) {
            sole(peer).onLive(message);
        } else if (message != null && message.isOversize()) {
            stats.logOnce(peer.ip, Fault.OVERSIZE, message.damage());
        } else {
            stats.count(EventCounter.DECODE_ERRORS);
            stats.logOnce(peer.ip, Fault.UNDECODABLE, message == null ? Message.LIVE_FRAMES : message.damage());
        }
    }

    private static RankStream sole(Peer peer) {
        return peer.fed.keySet().iterator().next();
    }

    private void credit(Peer peer, Message message, @Nullable Integer batchRank) {
        String named = message.topic().publisher();
        String publisher = named.isEmpty() ? peer.ip : named;
        RankStream stream = streams.attribute(publisher, batchRank);
        int rank = batchRank == null ? -1 : batchRank;
        if (stream != null && (stream.isFedBy(peer) || takeOver(stream, peer, rank))) {
            stream.onLive(message);
            return;
        }
        stats.count(EventCounter.UNATTRIBUTED_MESSAGES);
        stats.logOnce(
                peer.ip,
                Fault.UNATTRIBUTED,
                "messages from " + SubscriberStats.quoted(publisher) + (rank < 0 ? "" : ", rank " + rank + ",")
                        + (stream == null
                                ? " are dropped while no single endpoint of the pool matches"
                                : " are dropped while " + stream + " has another publisher"));
    }

    /** A restarted engine may be back before its old connection is known to be dead, which then is heard no more. */
    private static boolean takeOver(RankStream stream, Peer peer, int rank) {
        Object current = stream.connection();
        if (current != null) {
            boolean successor = current instanceof Peer old
                    && old.fed.getOrDefault(stream, -1) == rank
                    && !peer.fed.containsKey(stream);
            if (!successor) {
                return false;
            }
            stream.onDisconnected(current);
        }
        peer.fed.keySet().removeIf(RankStream::isClosed);
        peer.fed.put(stream, rank);
        stream.onConnected(peer);
        return true;
    }
}
