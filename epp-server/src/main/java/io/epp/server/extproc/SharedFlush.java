package io.epp.server.extproc;

import io.netty.util.concurrent.EventExecutor;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * Lets the chunks of one loop's responses wait a moment, so that they go back to the gateway in one write. The write costs more than all
 * else that a chunk needs. While chunks come seldom none waits, since a timer would cost as much as it saves. For that loop's thread.
 */
final class SharedFlush {
    private static final long WAIT_NANOS = Long.getLong("W", 2) * 1_000_000;

    /** Waiting pays when at least this many chunks come within the wait. */
    private static final int LEAST_CHUNKS = 4;

    private final EventExecutor loop;
    private final List<Outbox> waiting = new ArrayList<>();
    private long periodBegan = System.nanoTime();
    private int chunksInPeriod;
    private boolean isBusy;

    SharedFlush(EventExecutor loop) {
        this.loop = loop;
    }

    /** The outbox has the reply to a chunk. */
    void flushSoon(Outbox outbox) {
        long now = System.nanoTime();
        if (now - periodBegan >= WAIT_NANOS) {
            isBusy = chunksInPeriod >= LEAST_CHUNKS && now - periodBegan < 2 * WAIT_NANOS;
            periodBegan = now;
            chunksInPeriod = 0;
        }
        chunksInPeriod++;
        if (!isBusy) {
            outbox.flush();
            return;
        }
        if (waiting.isEmpty()) {
            var unused = loop.schedule(this::flush, WAIT_NANOS, TimeUnit.NANOSECONDS);
        }
        waiting.add(outbox);
    }

    private void flush() {
        List<Outbox> due = List.copyOf(waiting);
        waiting.clear();
        due.forEach(Outbox::flush);
    }
}
