package io.epp.kvevents.zmq;

import io.epp.datastore.support.ByteQuota;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Gives connections the memory for their payloads, first come first served. One that waits is not read, so TCP slows its
 * sender. A connection asks for a whole payload at once and holds nothing while it waits, so there is no deadlock.
 */
final class PayloadQueue {
    /** How long a payload may take to arrive while others wait for its memory. */
    static final Duration PATIENCE = Duration.ofSeconds(5);

    private final ByteQuota quota;
    private final Map<Connection, Long> waiting = new LinkedHashMap<>();
    private final Map<Connection, Long> reading = new HashMap<>();

    PayloadQueue(long bytes) {
        quota = new ByteQuota(bytes);
    }

    /** If this returns false, {@link Connection#onRoom} is called later. */
    boolean take(Connection connection, long bytes) {
        boolean isTaken = waiting.isEmpty() && quota.tryTake(bytes);
        (isTaken ? reading : waiting).put(connection, bytes);
        return isTaken;
    }

    /** Gives up the connection's memory, or its place in the queue. */
    void leave(Connection connection) {
        waiting.remove(connection);
        Long bytes = reading.remove(connection);
        if (bytes != null) {
            quota.giveBack(bytes);
        }
    }

    void serveWaiting() {
        while (!waiting.isEmpty()) {
            Map.Entry<Connection, Long> first = waiting.entrySet().iterator().next();
            if (!quota.tryTake(first.getValue())) {
                return;
            }
            Connection connection = first.getKey();
            reading.put(connection, first.getValue());
            waiting.remove(connection);
            connection.onRoom();
        }
    }

    void closeStalled(long now) {
        if (!waiting.isEmpty()) {
            List.copyOf(reading.keySet()).forEach(connection -> connection.closeIfStalled(now));
        }
    }

    /** Any thread. */
    long used() {
        return quota.used();
    }
}
