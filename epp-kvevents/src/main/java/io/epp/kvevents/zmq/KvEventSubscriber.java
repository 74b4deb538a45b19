package io.epp.kvevents.zmq;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.kvevents.EventSink;
import io.epp.kvevents.Subscription;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Feeds a sink with the KV events of every endpoint in a datastore. One thread of its own reads all sockets and makes
 * every call to the sink. Any thread may call it.
 */
public final class KvEventSubscriber implements AutoCloseable {
    public static final int DEFAULT_MAX_MESSAGE_BYTES = 64 << 20;

    /** How often the pool and the deadlines are looked at. */
    private static final Duration TICK = Duration.ofMillis(100);

    private static final Duration LONGEST_CLOSE = Duration.ofSeconds(5);

    private final Clock clock;
    private final Clock realTime;
    private final SubscriberStats stats;
    private final Sockets sockets;
    private final Dialler dialler;
    private final Replays replays;
    private final Streams streams;
    private final @Nullable Acceptor acceptor;
    private final Thread thread = new Thread(this::run, "epp-kv-events");
    private PublisherDirectory listenedFor = PublisherDirectory.EMPTY;
    private volatile boolean closed;

    private KvEventSubscriber(
            Datastore datastore,
            Subscription subscription,
            EventSink sink,
            Clock clock,
            Clock realTime,
            SubscriberStats stats,
            Sockets sockets)
            throws IOException {
        this.clock = clock;
        this.realTime = realTime;
        this.stats = stats;
        this.sockets = sockets;
        dialler = new Dialler(sockets, stats, realTime);
        replays = new Replays(sockets, stats, clock);
        streams = new Streams(
                datastore,
                subscription,
                dialler,
                publisher -> new RankStream(
                        publisher, sink, stats, clock, replays, sockets.memory().held()));
        String bind = subscription.bindEndpoint();
        acceptor = bind == null ? null : new Acceptor(bind, subscription.topicFilter(), sockets, stats, streams);
    }

    /**
     * Follows the datastore's present and future endpoints until closed.
     *
     * @param clock dates messages and measures deadlines
     * @param realTime paces the thread and the pauses between connections, so it must advance by itself
     * @param maxMessageBytes is lowered to what the memory can hold
     * @param memoryBytes for all messages that are being read or decoded, or that wait for a replay
     * @throws IOException if the subscription's endpoint cannot be bound; the message names it and the cause
     */
    public static KvEventSubscriber start(
            Datastore datastore,
            Subscription subscription,
            EventSink sink,
            Clock clock,
            Clock realTime,
            int maxMessageBytes,
            long memoryBytes)
            throws IOException {
        if (maxMessageBytes < 1) {
            throw new IllegalArgumentException(
                    "the limit on a KV-event message must be positive, got " + maxMessageBytes);
        }
        var stats = new SubscriberStats();
        var sockets = new Sockets(new EventMemory(memoryBytes, maxMessageBytes), stats, clock, realTime);
        try {
            var subscriber = new KvEventSubscriber(datastore, subscription, sink, clock, realTime, stats, sockets);
            subscriber.thread.setDaemon(true);
            subscriber.thread.start();
            return subscriber;
        } catch (IOException | RuntimeException e) {
            sockets.close();
            throw e;
        }
    }

    /**
     * Replaces what the engines have said of their own ports. A subscription that finds its event port, and only dials,
     * leaves an endpoint alone until it is among those asked, with or without an answer.
     */
    public void advertise(Set<Endpoint> asked, Map<Endpoint, AdvertisedPorts> ports) {
        streams.advertise(asked, ports);
    }

    /** The limit on one message that is in force. */
    public int maxMessageBytes() {
        return sockets.memory().maxMessageBytes();
    }

    public long usedBytes() {
        return sockets.memory().used();
    }

    public long limitBytes() {
        return sockets.memory().limit();
    }

    public long count(EventCounter counter) {
        return stats.total(counter);
    }

    /** Endpoints whose publisher is connected now. One that connects to the picker counts from its first message. */
    public int connectedPublishers() {
        return streams.connected();
    }

    /** Null if the endpoint has left the pool, or has only just joined. */
    public @Nullable PublisherStatus status(Endpoint endpoint) {
        RankStream stream = streams.of(endpoint);
        return stream == null ? null : stream.status();
    }

    /** The port on which rank 0 is expected; 0 if nothing is bound. */
    public int boundPort() {
        return acceptor == null ? 0 : acceptor.port();
    }

    /** Has the sink forget every endpoint, closes every connection and waits for the thread to end. */
    @Override
    public void close() {
        closed = true;
        sockets.wakeUp();
        try {
            thread.join(LONGEST_CLOSE.toMillis());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private void run() {
        try (sockets) {
            try {
                serve();
            } finally {
                // Even after an Error, since nothing keeps the blocks true any more.
                streams.close();
            }
        } catch (IOException e) {
            stats.logOnce("the pool", e);
        }
    }

    private void serve() {
        long nextTick = realTime.nanos();
        while (!closed) {
            try {
                long now = realTime.nanos();
                if (now - nextTick >= 0) {
                    nextTick = now + TICK.toNanos();
                    tick();
                }
                sockets.turn(Duration.ofNanos(nextTick - now).toMillis() + 1);
            } catch (IOException | RuntimeException defect) {
                stats.logOnce("the pool", defect);
                LockSupport.parkNanos(TICK.toNanos());
            }
        }
    }

    private void tick() {
        long now = clock.nanos();
        streams.tick(now);
        sockets.tick();
        dialler.tick();
        replays.tick(now);
        PublisherDirectory directory = streams.directory();
        if (acceptor != null && !directory.equals(listenedFor)) {
            listenedFor = directory;
            for (Publisher publisher : directory.publishers()) {
                if (directory.isDataParallel(publisher)) {
                    acceptor.listenFor(publisher.rank());
                }
            }
        }
    }
}
