package io.epp.kvevents.zmq;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.support.ByteQuota;
import io.epp.kvevents.EventSink;
import io.epp.kvevents.KvEvent;
import io.epp.kvevents.wire.EventBatch;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One endpoint's publisher: its connection, its status and its way to the sink. {@link Sequencer} keeps the order. */
final class RankStream implements Sequencer.Output {
    private final Publisher publisher;
    private final EventSink sink;
    private final SubscriberStats stats;
    private final Clock clock;
    private final Sequencer sequencer;
    private String model = "";
    private boolean closed;
    private boolean hasStored;

    private volatile @Nullable Object connection;
    private volatile long messages;
    private volatile long lastMessageAt;
    private volatile @Nullable String lastError;
    private volatile @Nullable String unreadable;

    RankStream(
            Publisher publisher,
            EventSink sink,
            SubscriberStats stats,
            Clock clock,
            Replays replays,
            ByteQuota heldQuota) {
        this.publisher = publisher;
        this.sink = sink;
        this.stats = stats;
        this.clock = clock;
        sequencer = new Sequencer(this, stats, replays, heldQuota, publisher.replay());
    }

    /** Whether the same publisher, reached the same way, is still this endpoint's. */
    boolean serves(Publisher other) {
        return Objects.equals(publisher.events(), other.events())
                && Objects.equals(publisher.replay(), other.replay())
                && Objects.equals(publisher.problem(), other.problem());
    }

    @Nullable
    Address dialled() {
        return publisher.events();
    }

    /** Any thread. */
    PublisherStatus status() {
        long count = messages;
        return new PublisherStatus(
                publisher.events(),
                isConnected(),
                count,
                count == 0 ? null : Long.valueOf(lastMessageAt),
                lastError,
                unreadable);
    }

    /** Any thread. */
    boolean isConnected() {
        return connection != null;
    }

    @Nullable
    Object connection() {
        return connection;
    }

    boolean isFedBy(Object candidate) {
        return candidate.equals(connection);
    }

    boolean isClosed() {
        return closed;
    }

    void onConnected(Object opened) {
        if (connection != null) {
            sequencer.onDisconnected(clock.nanos());
        }
        hasStored = false;
        sequencer.onConnected();
        connection = opened;
    }

    void onDisconnected(Object ended) {
        if (!isFedBy(ended)) {
            return;
        }
        report(Fault.DISCONNECTED, "the connection was lost");
        sequencer.onDisconnected(clock.nanos());
        connection = null;
    }

    void onLive(Message message) {
        sequencer.onLive(message);
    }

    void tick(long now) {
        if (connection == null) {
            sequencer.onStillDisconnected(now);
        }
    }

    void close() {
        closed = true;
        connection = null;
        sequencer.stop();
        forget();
    }

    @Override
    @SuppressWarnings("NonAtomicVolatileUpdate") // One writer.
    public void onHeard(Message message) {
        lastMessageAt = clock.nanos();
        messages++;
        if (!message.topic().model().isEmpty()) {
            model = message.topic().model();
        }
    }

    @Override
    public boolean apply(Message message) {
        if (message.isOversize()) {
            report(Fault.OVERSIZE, message.damage());
            return false;
        }
        EventBatch batch = message.batch();
        if (batch == null) {
            stats.count(EventCounter.DECODE_ERRORS);
            report(Fault.UNDECODABLE, "batch " + message.sequence() + " cannot be read: " + message.damage());
            return false;
        }
        try {
            sink.apply(publisher.endpoint(), model, batch.events());
        } catch (RuntimeException defect) {
            stats.logOnce(toString(), defect);
            return false;
        }
        count(batch);
        return true;
    }

    @Override
    public void joinedLate() {
        sink.joinedLate(publisher.endpoint());
    }

    @Override
    public void forget() {
        try {
            sink.forget(publisher.endpoint());
        } catch (RuntimeException defect) {
            stats.logOnce(toString(), defect);
        }
    }

    @Override
    public void report(Fault fault, String cause) {
        stats.logOnce(toString(), fault, cause);
        lastError = cause;
        if (fault == Fault.UNDECODABLE) {
            unreadable = cause;
        }
    }

    private void count(EventBatch batch) {
        for (KvEvent event : batch.events()) {
            if (event instanceof KvEvent.Stored) {
                hasStored = true;
                stats.count(EventCounter.STORED_EVENTS);
            } else {
                stats.count(
                        event instanceof KvEvent.Removed ? EventCounter.REMOVED_EVENTS : EventCounter.CLEARED_EVENTS);
            }
        }
        stats.count(EventCounter.UNKNOWN_FIELDS, batch.unknownFields());
        if (!batch.unknownTypes().isEmpty()) {
            stats.count(EventCounter.UNKNOWN_EVENTS, batch.unknownTypes().size());
            report(
                    Fault.UNKNOWN_EVENT,
                    "events of the unknown type "
                            + SubscriberStats.quoted(batch.unknownTypes().get(0)) + " are skipped");
        }
        // A further type does no harm, unless it has taken the place of the one that stores blocks.
        if (hasStored) {
            unreadable = null;
        } else if (!batch.unknownTypes().isEmpty()) {
            unreadable = lastError;
        }
    }

    @Override
    public String toString() {
        return publisher.endpoint().toString();
    }
}
