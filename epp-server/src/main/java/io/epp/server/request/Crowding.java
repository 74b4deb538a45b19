package io.epp.server.request;

import io.epp.server.memory.RequestMemory;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/** Keeps the pools that hold the most from taking the last of the memory that all share. Any thread may call. */
public final class Crowding {
    private final RequestMemory memory;
    private final AtomicLong allBytes = new AtomicLong();
    private final AtomicInteger activePools = new AtomicInteger();
    private final AtomicInteger pools = new AtomicInteger();

    public Crowding(RequestMemory memory) {
        this.memory = memory;
    }

    public Share newShare() {
        pools.incrementAndGet();
        return new Share();
    }

    private boolean isScarce() {
        long bodies = memory.used(RequestMemory.Part.BODIES);
        return bodies > memory.limit(RequestMemory.Part.BODIES) / 2
                || bodies + memory.used(RequestMemory.Part.STREAMS) > 3 * memory.limit(RequestMemory.Part.STREAMS) / 4
                || memory.used(RequestMemory.Part.UNREAD) > memory.limit(RequestMemory.Part.UNREAD) / 2;
    }

    /** One pool's requests. It is closed when the pool goes. */
    public final class Share implements AutoCloseable {
        private final AtomicLong bytes = new AtomicLong();

        private Share() {}

        void add(long change) {
            long now = bytes.addAndGet(change);
            allBytes.addAndGet(change);
            activePools.addAndGet(Long.signum(now) - Long.signum(now - change));
        }

        /** Refuses a new request if memory is scarce and this pool holds more than the mean. A pool that is busy alone leaves room for a second. */
        void check() throws Rejection {
            if (pools.get() > 1 && bytes.get() * Math.max(2, activePools.get()) > allBytes.get() && isScarce()) {
                throw new Rejection(
                        Rejection.Reason.OUT_OF_MEMORY,
                        "memory is scarce, and this pool has more than its share; try again shortly");
            }
        }

        @Override
        public void close() {
            pools.decrementAndGet();
        }
    }
}
