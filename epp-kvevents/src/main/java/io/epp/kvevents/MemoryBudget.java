package io.epp.kvevents;

/** What the precise index's structures have taken, against what they may. For the ingesting thread. */
final class MemoryBudget {
    private long limit;
    private long used;

    void limitTo(long bytes) {
        limit = bytes;
    }

    /** Negative to give back. */
    void charge(long bytes) {
        used += bytes;
    }

    long used() {
        return used;
    }

    boolean isSpent() {
        return used >= limit;
    }
}
