package io.epp.kvevents.zmq;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.kvevents.EventSink;
import io.epp.kvevents.Subscription;
import java.io.IOException;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Feeds a sink with the KV events of every endpoint in a datastore. The loop's thread reads all sockets and makes
 * every call to the sink. Any thread may call it.
 */
public final class KvEventSubscriber implements AutoCloseable {
    public static final int DEFAULT_MAX_MESSAGE_BYTES = 64 << 20;

    private final KvEventLoop loop;
    private final SubscriberStats stats;
    private final Sockets sockets;
    private final Dialler dialler;
    private final Replays replays;
    private final Streams streams;
    private final @Nullable Acceptor acceptor;

    private PublisherDirectory listenedFor = PublisherDirectory.EMPTY;

    private KvEventSubscriber(Datastore datastore, Subscription subscription, EventSink sink, KvEventLoop loop)
            throws IOException {
        this.loop = loop;
        Clock clock = loop.clock;
        stats = new SubscriberStats();
        sockets = new Sockets(loop, stats);
        dialler = new Dialler(sockets, stats, loop.realTime);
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
     * @throws IOException if the subscription's endpoint cannot be bound; the message names it and the cause
     */
    public static KvEventSubscriber start(
            Datastore datastore, Subscription subscription, EventSink sink, KvEventLoop loop) throws IOException {
        var subscriber = new KvEventSubscriber(datastore, subscription, sink, loop);
        loop.add(subscriber);
        return subscriber;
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

    /** Has the sink forget every endpoint, and closes every connection. */
    @Override
    public void close() {
        loop.remove(this);
    }

    void stop() {
        try {
            streams.close();
        } finally {
            sockets.close();
        }
    }

    /** A fault of one subscriber must not keep the others from their turns. */
    void tick() {
        try {
            keepUp();
        } catch (RuntimeException defect) {
            stats.logOnce("the pool", defect);
        }
    }

    private void keepUp() {
        long now = loop.clock.nanos();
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
