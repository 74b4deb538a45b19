package io.epp.kvevents.table;

/** Counts the bytes that an index uses against its limit. Only the thread that writes the index may use it. */
public final class MemoryBudget {
    private long limit;
    private long used;

    public void limitTo(long bytes) {
        limit = bytes;
    }

    /** A negative number gives bytes back. */
    void charge(long bytes) {
        used += bytes;
    }

    public long used() {
        return used;
    }

    public boolean isSpent() {
        return used >= limit;
    }
}
