package io.epp.kvevents.zmq;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Keeps a connection to each rank that binds. */
final class Dialler {
    private static final long FIRST_PAUSE = Duration.ofMillis(100).toNanos();
    private static final long FIRST_PAUSE_IF_REFUSED = Duration.ofMillis(300).toNanos();
    private static final long LONGEST_PAUSE = Duration.ofSeconds(10).toNanos();
    /** An engine that is starting, or whose rank is not yet known, fails a few times with nothing amiss. */
    private static final int FAILURES_BEFORE_WARNING = 4;

    private static final byte[] EVERY_TOPIC = Zmtp.subscription(new byte[0]);

    private final Sockets sockets;
    private final SubscriberStats stats;
    private final Clock realTime;
    private final Map<Address, Link> links = new HashMap<>();

    Dialler(Sockets sockets, SubscriberStats stats, Clock realTime) {
        this.realTime = realTime;
        this.sockets = sockets;
        this.stats = stats;
    }

    void add(RankStream stream, Address address) {
        remove(address);
        var link = new Link(stream, address);
        links.put(address, link);
        link.dial();
    }

    void remove(Address address) {
        Link link = links.remove(address);
        if (link != null && link.connection != null) {
            link.connection.close();
        }
    }

    void tick() {
        long now = realTime.nanos();
        for (Link link : links.values()) {
            if (link.connection == null && now - link.dueAt >= 0) {
                link.dial();
            }
        }
    }

    private final class Link implements Connection.Listener {
        private final RankStream stream;
        private final Address address;
        private @Nullable Connection connection;
        private int failures;
        private long pause = FIRST_PAUSE;
        private long pauseIfRefused = FIRST_PAUSE_IF_REFUSED;
        private long openedAt;
        private long dueAt;

        Link(RankStream stream, Address address) {
            this.stream = stream;
            this.address = address;
        }

        void dial() {
            try {
                connection = sockets.dial(address, Zmtp.Role.SUB, EVERY_TOPIC, this);
            } catch (IOException e) {
                onUnreachable("cannot connect to " + address + ": " + e.getMessage());
            }
        }

        @Override
        public void onOpen() {
            openedAt = realTime.nanos();
            stream.onConnected(this);
        }

        @Override
        public void onMessage(Frames frames) {
            stats.count(EventCounter.MESSAGES);
            failures = 0;
            Message message = Message.ofLive(frames);
            if (message == null) {
                stats.count(EventCounter.DECODE_ERRORS);
                stream.report(Fault.UNDECODABLE, Message.LIVE_FRAMES);
            } else {
                stream.onLive(message);
            }
        }

        @Override
        public void onEnded(Connection.State reached, String cause) {
            connection = null;
            if (reached == Connection.State.CONNECTING) {
                onUnreachable("nothing accepts connections at " + address
                        + "; check the engine's --kv-events-config and any network policy");
                return;
            }
            long now = realTime.nanos();
            if (reached == Connection.State.OPEN) {
                pause = now - openedAt >= LONGEST_PAUSE ? FIRST_PAUSE : pause;
                stream.onDisconnected(this);
            } else {
                onFailure(address + " does not answer as a ZeroMQ publisher: " + cause);
            }
            dueAt = now + pause;
            pause = Math.min(2 * pause, LONGEST_PAUSE);
            pauseIfRefused = FIRST_PAUSE_IF_REFUSED;
        }

        private void onUnreachable(String cause) {
            onFailure(cause);
            dueAt = realTime.nanos() + pauseIfRefused;
            pauseIfRefused = Math.min(2 * pauseIfRefused, LONGEST_PAUSE);
        }

        private void onFailure(String cause) {
            failures = Math.min(failures + 1, FAILURES_BEFORE_WARNING);
            if (failures == FAILURES_BEFORE_WARNING && !stream.isConnected()) {
                stream.report(Fault.UNREACHABLE, cause);
            }
        }
    }
}
