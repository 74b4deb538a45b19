package io.epp.kvevents.table;

/** What the precise index's structures have taken, against what they may. For the ingesting thread. */
public final class MemoryBudget {
    private long limit;
    private long used;

    public void limitTo(long bytes) {
        limit = bytes;
    }

    /** Negative to give back. */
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
