package io.epp.server.metrics;

import java.util.concurrent.Semaphore;

/** One pool's part of the label combinations that the pools of a process may have together. Any thread may call. */
public final class LabelRoom implements AutoCloseable {
    /** Each pool has this many, whatever the others take. */
    private static final int OWN = 12;

    private final Semaphore shared;
    private int taken;

    public LabelRoom(Semaphore shared) {
        this.shared = shared;
    }

    synchronized boolean take() {
        boolean hasRoom = taken >= 0 && (taken < OWN || shared.tryAcquire());
        taken += hasRoom ? 1 : 0;
        return hasRoom;
    }

    @Override
    public synchronized void close() {
        shared.release(Math.max(0, taken - OWN));
        taken = -1;
    }
}
