package io.epp.server.pool;

import io.epp.datastore.support.HeapShare;
import io.epp.scheduling.sharing.StoredResponses;
import io.epp.server.decisions.Tracing;
import io.epp.server.recording.TraceRecorder;
import io.epp.server.request.BodyLimits;
import io.epp.server.request.Crowding;
import io.epp.server.support.Closer;
import io.epp.server.support.SetupException;
import java.util.SplittableRandom;
import java.util.concurrent.Semaphore;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** What the requests of all pools share. */
public final class SharedServices {
    final PoolResources resources;
    final BodyLimits bodies;
    final @Nullable Tracing tracing;
    final @Nullable TraceRecorder recorder;
    final StoredResponses stored = new StoredResponses(HeapShare.STORED_RESPONSES.bytes());
    final Crowding crowding;
    final Semaphore labelRoom;

    private final RandomGenerator random;

    /**
     * The closer is handed all that must be closed.
     *
     * @param tracing null if spans go nowhere
     */
    public SharedServices(
            PoolSettings settings,
            PoolResources resources,
            BodyLimits bodies,
            @Nullable Tracing tracing,
            RandomGenerator random,
            Closer closer)
            throws SetupException {
        this.resources = resources;
        this.bodies = bodies;
        this.tracing = tracing;
        this.random = random;
        recorder = TraceRecorder.start(settings.trace(), resources.clock, resources.page, closer);
        crowding = new Crowding(bodies.memory());
        labelRoom = new Semaphore(resources.isFleet ? settings.labels().models() : Integer.MAX_VALUE);
        resources.page.watch(bodies.memory());
        resources.page.memory("stored_responses", stored::usedBytes, stored::limitBytes);
    }

    /** Each pool draws under a lock of its own, so pools cannot share a generator. */
    RandomGenerator randomForPool() {
        return resources.isFleet ? new SplittableRandom(random.nextLong()) : random;
    }
}
