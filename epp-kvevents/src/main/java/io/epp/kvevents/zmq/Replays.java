package io.epp.kvevents.zmq;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import java.io.IOException;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Asks engines for batches again, a few at a time. Each request has its own connection, so no late reply can mislead. */
final class Replays {
    static final Duration TIMEOUT = Duration.ofSeconds(5);

    /**
     * An engine queues 1,000 replies and drops the rest, end marker and all. So a replay that has begun and then stays
     * silent for this long is over, and the rest must be asked for.
     */
    static final Duration SILENCE = Duration.ofSeconds(1);

    /** For the rest of a replay. The engine is known to answer, but must first get through the requests before this one. */
    static final Duration RESUME_TIMEOUT = Duration.ofSeconds(30);

    private static final int AT_ONCE = 32;

    interface Listener {
        void onReplayed(Message message);

        /** The failure is null if the end marker came. */
        void onReplayEnded(@Nullable String failure);
    }

    final class Request implements Connection.Listener {
        private final Address address;
        private final long from;
        private final Duration timeout;
        private final Listener listener;
        private @Nullable Connection connection;
        private long newest;
        private boolean hasAdvanced;
        private long advancedAt;

        private Request(Address address, long from, Duration timeout, Listener listener) {
            this.address = address;
            this.from = from;
            this.timeout = timeout;
            this.listener = listener;
            newest = from - 1;
        }

        boolean isRunning() {
            return running.contains(this);
        }

        /** The listener hears no more. */
        void cancel() {
            waiting.remove(this);
            if (connection != null) {
                connection.close();
                connection = null;
            }
            if (running.remove(this)) {
                sockets.later(Replays.this::startWaiting);
            }
        }

        private void start() {
            advancedAt = clock.nanos();
            running.add(this);
            dial();
        }

        private void dial() {
            try {
                connection = sockets.dial(address, Zmtp.Role.DEALER, Zmtp.replayRequest(from), this);
            } catch (IOException e) {
                end("cannot connect: " + e.getMessage());
            }
        }

        private void tick(long now) {
            if (connection != null && isOverdue(now)) {
                // The delay may have been the picker's own.
                connection.serve();
            }
            if (connection != null && connection.isWaitingForMemory()) {
                advancedAt = now;
            } else if (isOverdue(now)) {
                end("no reply for " + timeout.toSeconds() + " s");
            } else if (connection == null && isRunning()) {
                dial();
            }
        }

        private boolean isOverdue(long now) {
            return now - advancedAt >= (hasAdvanced ? SILENCE : timeout).toNanos();
        }

        @Override
        public void onEnded(Connection.State reached, String cause) {
            // If the handshake failed, the request has not left yet, and goes with the next tick's connection.
            connection = null;
            if (reached == Connection.State.OPEN) {
                end(cause);
            } else if (reached == Connection.State.CONNECTING) {
                end("nothing accepts connections there");
            }
        }

        @Override
        public void onMessage(Frames frames) {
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
                // The first reply may only prove that the engine is the same.
                hasAdvanced = newest > from;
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
    Request ask(Address address, long from, Duration timeout, Listener listener) {
        var request = new Request(address, from, timeout, listener);
        waiting.add(request);
        sockets.later(this::startWaiting);
        return request;
    }

    void tick(long now) {
        List.copyOf(running).forEach(request -> request.tick(now));
    }

    private void startWaiting() {
        while (running.size() < AT_ONCE && !waiting.isEmpty()) {
            Request request = waiting.iterator().next();
            waiting.remove(request);
            request.start();
        }
    }
}
