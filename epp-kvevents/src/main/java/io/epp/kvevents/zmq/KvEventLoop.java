package io.epp.kvevents.zmq;

import io.epp.datastore.Clock;
import io.epp.datastore.support.Throttle;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The one thread that waits on the connections of all subscribers and reads them itself, so that TCP holds back whatever it is not
 * ready for. ZeroMQ's libraries cannot do this: they read ahead on a thread of their own, and limit only the number of messages for
 * each connection. The subscribers share its memory. Any thread may call the public methods.
 */
public final class KvEventLoop implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(KvEventLoop.class);

    /** How often the pools and the deadlines are looked at. */
    private static final Duration TICK = Duration.ofMillis(100);

    private static final Duration LONGEST_CLOSE = Duration.ofSeconds(5);

    final Clock clock;
    final Clock realTime;
    final EventMemory memory;
    final Selector selector = Selector.open();
    final ByteBuffer scratch = ByteBuffer.allocateDirect(Sockets.RECEIVE_BUFFER_BYTES);

    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();
    private final List<KvEventSubscriber> subscribers = new CopyOnWriteArrayList<>();
    private final Thread thread = new Thread(this::run, "epp-kv-events");
    private final Throttle faults;
    private volatile boolean closed;

    /**
     * Starts the thread.
     *
     * @param clock dates messages and measures deadlines
     * @param realTime paces the thread and the pauses between connections, so it must advance by itself
     * @param maxMessageBytes is lowered to what the memory can hold
     * @param memoryBytes for all messages that are being read or decoded, or that wait for a replay
     */
    public KvEventLoop(Clock clock, Clock realTime, int maxMessageBytes, long memoryBytes) throws IOException {
        if (maxMessageBytes < 1) {
            selector.close();
            throw new IllegalArgumentException(
                    "the limit on a KV-event message must be positive, got " + maxMessageBytes);
        }
        this.clock = clock;
        this.realTime = realTime;
        memory = new EventMemory(memoryBytes, maxMessageBytes);
        faults = new Throttle(clock, Duration.ofMinutes(10));
        thread.setDaemon(true);
        thread.start();
    }

    public long usedBytes() {
        return memory.used();
    }

    /** Runs the task in the next turn. */
    void later(Runnable task) {
        tasks.add(task);
    }

    void add(KvEventSubscriber subscriber) {
        subscribers.add(subscriber);
        later(subscriber::tick);
        selector.wakeup();
    }

    /** Stops the subscriber on the loop's thread, and waits for that. */
    void remove(KvEventSubscriber subscriber) {
        if (!subscribers.contains(subscriber)) {
            return;
        }
        var done = new CountDownLatch(1);
        later(() -> {
            try {
                stop(subscriber);
                // A closed channel keeps its port until the selector has let go of it.
                selector.selectNow();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            } finally {
                done.countDown();
            }
        });
        selector.wakeup();
        try {
            var unused = done.await(LONGEST_CLOSE.toNanos(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private void stop(KvEventSubscriber subscriber) {
        if (subscribers.remove(subscriber)) {
            subscriber.stop();
        }
    }

    @Override
    public void close() {
        closed = true;
        selector.wakeup();
        try {
            thread.join(LONGEST_CLOSE.toMillis());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private void run() {
        try {
            serve();
        } finally {
            // Even after an Error, since nothing keeps the blocks true any more.
            subscribers.forEach(this::stop);
            Sockets.closeQuietly(selector);
        }
    }

    private void serve() {
        long nextTick = realTime.nanos();
        while (!closed) {
            try {
                long now = realTime.nanos();
                if (now - nextTick >= 0) {
                    nextTick = now + TICK.toNanos();
                    memory.tick(clock.nanos());
                    subscribers.forEach(KvEventSubscriber::tick);
                }
                turn(Duration.ofNanos(nextTick - now).toMillis() + 1);
            } catch (IOException | RuntimeException defect) {
                if (faults.allows(defect.getClass().getName())) {
                    LOG.error("reading KV events failed, and goes on", defect);
                }
                LockSupport.parkNanos(TICK.toNanos());
            }
        }
    }

    /** Runs tasks and serves connections, or, if there is nothing to do, waits at most that long for something. */
    private void turn(long waitMillis) throws IOException {
        for (int left = tasks.size(); left > 0; left--) {
            tasks.remove().run();
        }
        memory.serveWaiting();
        if (tasks.isEmpty()) {
            selector.select(waitMillis);
        } else {
            selector.selectNow();
        }
        List<SelectionKey> ready = List.copyOf(selector.selectedKeys());
        selector.selectedKeys().clear();
        for (SelectionKey key : ready) {
            // A listener is registered by another thread, which may not have attached it yet.
            if (key.attachment() instanceof Sockets.Owned owned) {
                owned.serve().run();
            }
        }
    }
}
