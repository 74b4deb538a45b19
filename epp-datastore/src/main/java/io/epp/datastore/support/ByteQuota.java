package io.epp.datastore.support;

import java.util.concurrent.atomic.AtomicLong;

/** Counts bytes in use, and refuses to pass a limit. Any thread. */
public final class ByteQuota {
    private final long limit;
    private final AtomicLong used = new AtomicLong();

    public ByteQuota(long limit) {
        this.limit = limit;
    }

    /** Takes all of the bytes, or none if they do not fit. */
    public boolean tryTake(long bytes) {
        return used.getAndUpdate(before -> before + bytes <= limit ? before + bytes : before) + bytes <= limit;
    }

    public void giveBack(long bytes) {
        used.addAndGet(-bytes);
    }

    public long used() {
        return used.get();
    }

    public long limit() {
        return limit;
    }
}
