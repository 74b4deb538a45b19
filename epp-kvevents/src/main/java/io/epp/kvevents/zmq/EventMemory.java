package io.epp.kvevents.zmq;

import io.epp.datastore.support.ByteQuota;

/**
 * Divides the subscriber's memory, whatever the number of ranks. Of 14 parts, six are for large payloads that are being
 * read, one for small ones, six for the one batch that is being applied, and one for batches that wait for a replay.
 */
final class EventMemory {
    private static final int PARTS = 14;
    private static final int LARGE_PARTS = 6;
    private static final int DECODED_PARTS = 6;
    private static final int MAX_SMALL_BYTES = 64 << 10;

    private final long limit;
    private final int maxMessageBytes;
    private final PayloadQueue small;
    private final PayloadQueue large;
    private final ByteQuota held;

    EventMemory(long limit, int wantedMessageBytes) {
        this.limit = limit;
        long part = limit / PARTS;
        maxMessageBytes = (int) Math.min(wantedMessageBytes, LARGE_PARTS * part);
        small = new PayloadQueue(part);
        large = new PayloadQueue(LARGE_PARTS * part);
        held = new ByteQuota(part);
    }

    /** Small payloads have memory of their own, so that they never wait behind a large one. */
    PayloadQueue queueFor(long payloadBytes) {
        return payloadBytes <= Math.min(MAX_SMALL_BYTES, limit / PARTS) ? small : large;
    }

    ByteQuota held() {
        return held;
    }

    int maxMessageBytes() {
        return maxMessageBytes;
    }

    long maxDecodedBytes() {
        return limit / PARTS * DECODED_PARTS;
    }

    /** Any thread. It leaves out the batch that is being applied, which lasts only for that call. */
    long used() {
        return small.used() + large.used() + held.used();
    }

    long limit() {
        return limit;
    }

    void serveWaiting() {
        small.serveWaiting();
        large.serveWaiting();
    }

    void tick(long now) {
        small.closeStalled(now);
        large.closeStalled(now);
    }
}
