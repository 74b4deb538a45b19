package io.epp.server.extproc;

import io.netty.channel.SingleThreadEventLoop;
import java.util.concurrent.locks.LockSupport;

/**
 * Lets one loop sleep for a moment while it relays many answers, so that their next chunks share a wake-up, a read and a write. Those
 * cost as much as twenty chunks do. Network cards moderate their interrupts in the same way. For that loop's thread.
 */
final class ChunkBatcher {
    private final SingleThreadEventLoop loop;
    private final BatchPace pace;
    private final Runnable endTurn = this::endTurn;
    private long turnBegan;
    private int chunks;

    ChunkBatcher(SingleThreadEventLoop loop, long longestDelayNanos) {
        this.loop = loop;
        pace = new BatchPace(longestDelayNanos, System.nanoTime());
    }

    /** A chunk of a response has come. Takes the time that this method gave for the stream's previous chunk. */
    long onChunk(long previousAt) {
        if (chunks++ == 0) {
            turnBegan = System.nanoTime();
            loop.executeAfterEventLoopIteration(endTurn);
        }
        pace.onChunk(previousAt, turnBegan);
        return turnBegan;
    }

    /** A request is on its way in or out. That takes several turns, and none of them should wait. */
    void onRequestPart() {
        pace.hurry(System.nanoTime());
    }

    /** The turn's replies have been written by now. */
    private void endTurn() {
        long sleep = pace.sleepAfter(chunks, turnBegan, System.nanoTime());
        chunks = 0;
        LockSupport.parkNanos(sleep);
    }
}
