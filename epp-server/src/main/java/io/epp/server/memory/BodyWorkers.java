package io.epp.server.memory;

import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * The threads that work on large bodies, so that no event loop does. Their queues are bounded by the memory budget, since each task holds
 * a body. The largest bodies have one thread of their own, and so cannot delay a long prompt of ordinary size.
 */
public final class BodyWorkers implements AutoCloseable {
    private static final int HUGE_BODY = 2 << 20;
    private static final int MAX_THREADS = 8;

    /** A parse may need about 7 MiB besides what its body counts for. */
    private static final long HEAP_FOR_A_THREAD = 100 << 20;

    private final ExecutorService large;
    private final ExecutorService huge =
            Executors.newSingleThreadExecutor(new DefaultThreadFactory("epp-huge-bodies", true));

    public BodyWorkers(MemoryShares shares) {
        int cores = Math.min(MAX_THREADS, Runtime.getRuntime().availableProcessors());
        large = Executors.newFixedThreadPool(
                (int) Math.max(1, Math.min(cores, shares.heap() / HEAP_FOR_A_THREAD)),
                new DefaultThreadFactory("epp-large-bodies", true));
    }

    public Executor forBodyOf(int bytes) {
        return bytes > HUGE_BODY ? huge : large;
    }

    @Override
    public void close() {
        large.shutdownNow();
        huge.shutdownNow();
    }
}
