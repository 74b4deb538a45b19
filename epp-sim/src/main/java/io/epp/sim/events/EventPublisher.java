package io.epp.sim.events;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.epp.datastore.Address;
import io.epp.kvevents.KvEvent;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.zeromq.SocketType;
import org.zeromq.ZMQ;
import org.zeromq.ZMQException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.JsonNodeFactory;

/** The ZMQ sockets of one pod. Any thread may use it. */
public final class EventPublisher implements AutoCloseable {
    /** vLLM's {@code hwm}: the batches that may wait for one slow subscriber before further ones are dropped. */
    private static final int LIVE_BACKLOG = 100_000;

    /** Subscriptions and replay requests are all that comes in. */
    private static final int MAX_INCOMING_BYTES = 64 << 10;

    private final ZMQ.Context context = ZMQ.context(1);
    private final List<RankChannel> channels = new ArrayList<>();
    private final EventSettings settings;
    private final Address pod;
    private final String topic;
    private int port;
    private int replayPort;

    private EventPublisher(EventSettings settings, Address pod, String model) {
        this.settings = settings;
        this.pod = pod;
        String usualTopic = settings.connectIp() == null ? "" : "kv@" + pod + "@" + model;
        topic = Objects.requireNonNullElse(settings.topic(), usualTopic);
    }

    /**
     * Returns once every socket is bound; a connection is made, and remade, in the background.
     *
     * @param pod rank 0's HTTP address
     * @throws IOException naming the address that cannot be bound; no port stays open
     */
    public static EventPublisher start(EventSettings settings, Address pod, int ranks, String model)
            throws IOException {
        var publisher = new EventPublisher(settings, pod, model);
        try {
            publisher.context.setMaxSockets(2 * ranks);
            publisher.openLive(pod.ip(), ranks);
            if (settings.replayPort() != null) {
                publisher.openReplay(pod.ip(), settings.replayPort());
            }
            return publisher;
        } catch (IOException e) {
            publisher.close();
            throw e;
        }
    }

    /** Rank 0's. */
    public int port() {
        return port;
    }

    /** Rank 0's; 0 if there is no replay. */
    public int replayPort() {
        return replayPort;
    }

    /** Whether every rank has a subscriber. What a rank publishes before that is lost, except to a replay. */
    public boolean hasSubscribers() {
        return channels.stream().allMatch(RankChannel::hasSubscriber);
    }

    /** The rank's entry in {@code GET /kv_event_sources}. vLLM binds only an endpoint with a star, so ours has one. */
    public JsonNode source(int rank) {
        String subscriber = settings.connectIp();
        String live = subscriber == null ? "*:" + (port + rank) : new Address(subscriber, port + rank).toString();
        return JsonNodeFactory.instance
                .objectNode()
                .put("enable_kv_cache_events", true)
                .put("publisher", "zmq")
                .put("endpoint", "tcp://" + live)
                .put("replay_endpoint", replayPort == 0 ? null : "tcp://" + new Address(pod.ip(), replayPort + rank))
                .put("buffer_steps", RankChannel.KEPT_BATCHES)
                .put("hwm", LIVE_BACKLOG)
                .put("max_queue_size", LIVE_BACKLOG)
                .put("topic", topic);
    }

    public void publish(int rank, List<KvEvent> events) {
        channels.get(rank).publish(events);
    }

    /** Returns once the ports are free. */
    @Override
    public synchronized void close() {
        channels.forEach(RankChannel::close);
        if (!context.isTerminated()) {
            context.term();
        }
    }

    private void openLive(String ip, int ranks) throws IOException {
        port = settings.port() == 0 ? FreePorts.consecutive(ip, ranks) : settings.port();
        for (int rank = 0; rank < ranks; rank++) {
            var address = new Address(Objects.requireNonNullElse(settings.connectIp(), ip), port + rank);
            ZMQ.Socket socket = open(SocketType.XPUB, address, settings.connectIp() == null, LIVE_BACKLOG);
            channels.add(new RankChannel(rank, socket, topic.getBytes(UTF_8), settings));
        }
    }

    private void openReplay(String ip, int firstPort) throws IOException {
        replayPort = firstPort == 0 ? FreePorts.consecutive(ip, channels.size()) : firstPort;
        for (int rank = 0; rank < channels.size(); rank++) {
            RankChannel channel = channels.get(rank);
            ZMQ.Socket router =
                    open(SocketType.ROUTER, new Address(ip, replayPort + rank), true, 2 * RankChannel.KEPT_BATCHES);
            var thread = new Thread(() -> channel.serveReplay(router), "sim-replay-" + rank);
            thread.setDaemon(true);
            thread.start();
        }
    }

    private ZMQ.Socket open(SocketType type, Address address, boolean bind, int backlog) throws IOException {
        ZMQ.Socket socket = context.socket(type);
        try {
            socket.setLinger(0);
            socket.setSndHWM(backlog);
            socket.setMaxMsgSize(MAX_INCOMING_BYTES);
            socket.setIPv6(address.ip().contains(":"));
            if (bind) {
                socket.bind("tcp://" + address);
            } else {
                // JeroMQ now and then loses sight of a new connection, and dials again only when this runs out.
                socket.setHandshakeIvl(1000);
                socket.connect("tcp://" + address);
            }
            return socket;
        } catch (ZMQException e) {
            socket.close();
            throw new IOException(
                    "cannot publish KV events on " + address + ": "
                            + ZMQ.Error.findByCode(e.getErrorCode()).getMessage(),
                    e);
        }
    }
}
