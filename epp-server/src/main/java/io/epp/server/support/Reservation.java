package io.epp.server.support;

import io.epp.datastore.support.ByteQuota;

/** The part of a quota that one call holds. It grows as the call needs, and is given back as a whole. Any thread. */
public final class Reservation implements AutoCloseable {
    private final ByteQuota quota;
    private long held;
    private long used;
    private boolean isClosed;

    public Reservation(ByteQuota quota) {
        this.quota = quota;
    }

    /** Makes sure that this many more bytes can be used, if the quota has them. */
    public synchronized boolean tryReserve(long bytes) {
        long missing = Math.max(0, used + bytes - held);
        if (isClosed || !quota.tryTake(missing)) {
            return false;
        }
        held += missing;
        return true;
    }

    public synchronized boolean tryUse(long bytes) {
        boolean fits = tryReserve(bytes);
        used += fits ? bytes : 0;
        return fits;
    }

    long limit() {
        return quota.limit();
    }

    @Override
    public synchronized void close() {
        isClosed = true;
        quota.giveBack(held);
        held = 0;
    }
}
