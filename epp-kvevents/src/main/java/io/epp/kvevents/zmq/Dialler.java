package io.epp.kvevents.zmq;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import zmq.SocketBase;
import zmq.ZMQ;

/**
 * Keeps a connection to each rank that binds. They share one socket, since a socket each would take five descriptors a
 * rank, and a message is known by the address that it came from.
 */
final class Dialler {
    private static final long FIRST_PAUSE = Duration.ofMillis(100).toNanos();
    private static final long LONGEST_PAUSE = Duration.ofSeconds(10).toNanos();
    /** An engine that is starting, or whose rank is not yet known, fails a few times with nothing amiss. */
    private static final int FAILURES_BEFORE_WARNING = 4;

    private static final int QUEUED_MESSAGES = 64;

    private static final class Link {
        final RankStream stream;
        final Address address;
        boolean dialling;
        boolean up;
        int failures;
        long pause = FIRST_PAUSE;
        long changedAt;

        Link(RankStream stream, Address address) {
            this.stream = stream;
            this.address = address;
        }
    }

    private final Sockets sockets;
    private final SubscriberStats stats;
    private final Clock realTime;
    private final SocketBase socket;
    private final Map<String, Link> byRemote = new HashMap<>();

    Dialler(Sockets sockets, SubscriberStats stats, Clock realTime) {
        this.realTime = realTime;
        this.sockets = sockets;
        this.stats = stats;
        socket = sockets.open(
                ZMQ.ZMQ_SUB,
                QUEUED_MESSAGES,
                this::onMessage,
                (event, oversize) -> sockets.later(() -> onEvent(event, oversize)));
        socket.setSocketOpt(ZMQ.ZMQ_SUBSCRIBE, new byte[0]);
    }

    void add(RankStream stream, Address address) {
        var link = new Link(stream, address);
        byRemote.put(Sockets.remoteOf(address), link);
        dial(link);
    }

    void remove(Address address) {
        Link link = byRemote.remove(Sockets.remoteOf(address));
        if (link != null && link.dialling) {
            socket.termEndpoint(Sockets.urlOf(address));
        }
    }

    /** Pauses pass in real time, as JeroMQ's own do. */
    void tick() {
        long now = realTime.nanos();
        for (Link link : byRemote.values()) {
            if (!link.dialling && now - link.changedAt >= link.pause) {
                link.pause = Math.min(2 * link.pause, LONGEST_PAUSE);
                dial(link);
            }
        }
    }

    private void dial(Link link) {
        link.dialling = true;
        socket.connect(Sockets.urlOf(link.address));
    }

    private void onEvent(ZMQ.Event event, boolean oversize) {
        Link link = byRemote.get(Sockets.remoteOf(Sockets.dialledOf(event)));
        if (link == null || !link.dialling) {
            return;
        }
        switch (event.event) {
            case ZMQ.ZMQ_EVENT_HANDSHAKE_PROTOCOL -> {
                if (Sockets.isZeroMq(event)) {
                    markUp(link);
                } else {
                    onDisconnected(link, false);
                }
            }
            case ZMQ.ZMQ_EVENT_DISCONNECTED -> onDisconnected(link, oversize);
            default ->
                onFailure(
                        link,
                        "nothing accepts connections at " + link.address
                                + "; check the engine's --kv-events-config and any network policy");
        }
    }

    private void markUp(Link link) {
        if (!link.up) {
            link.up = true;
            link.changedAt = realTime.nanos();
            link.stream.onConnected(link);
        }
    }

    /** JeroMQ would not dial again after a protocol error, and would mix the old connection's messages with the new. */
    private void onDisconnected(Link link, boolean oversize) {
        long now = realTime.nanos();
        socket.termEndpoint(Sockets.urlOf(link.address));
        if (link.up && now - link.changedAt >= LONGEST_PAUSE) {
            link.pause = FIRST_PAUSE;
        }
        if (link.up) {
            link.stream.onDisconnected(link, oversize ? sockets.oversizeCause() : null);
        } else {
            onFailure(link, link.address + " does not answer as a ZeroMQ publisher");
        }
        link.dialling = false;
        link.up = false;
        link.changedAt = now;
    }

    private static void onFailure(Link link, String cause) {
        link.failures = Math.min(link.failures + 1, FAILURES_BEFORE_WARNING);
        if (link.failures == FAILURES_BEFORE_WARNING && !link.stream.isConnected()) {
            link.stream.report(Fault.UNREACHABLE, cause);
        }
    }

    private void onMessage(String remote, List<byte[]> frames) {
        stats.count(EventCounter.MESSAGES);
        Link link = byRemote.get(remote);
        if (link == null || !link.dialling) {
            return;
        }
        markUp(link);
        link.failures = 0;
        Message message = Message.ofLive(frames);
        if (message == null) {
            stats.count(EventCounter.DECODE_ERRORS);
            link.stream.report(Fault.UNDECODABLE, Message.LIVE_FRAMES);
        } else {
            link.stream.onLive(message);
        }
    }
}
