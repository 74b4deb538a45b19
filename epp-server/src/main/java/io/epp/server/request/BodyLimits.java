package io.epp.server.request;

import io.epp.datastore.Clock;
import io.epp.server.memory.BodyWorkers;
import io.epp.server.memory.MemoryShares;
import io.epp.server.memory.RequestMemory;
import java.time.Duration;

/**
 * What a process allows request bodies.
 *
 * @param uploadTimeout how long an upload may go without getting on
 */
public record BodyLimits(RequestMemory memory, BodyWorkers workers, Duration uploadTimeout) implements AutoCloseable {
    public record Settings(MemoryShares shares, Duration uploadTimeout) {
        public static final Settings DEFAULTS =
                new Settings(MemoryShares.of(MemoryShares.Asked.NOTHING), Duration.ofSeconds(10));
    }

    public BodyLimits(Settings settings, Clock clock) {
        this(new RequestMemory(settings.shares(), clock), new BodyWorkers(settings.shares()), settings.uploadTimeout());
    }

    public void checkSize(long bytes) throws Rejection {
        MemoryShares shares = memory.shares();
        if (bytes > shares.largestBody()) {
            String cause = shares.isLargestLowered()
                    ? "all that --max-held-bodies-size and the memory limit allow"
                    : "--max-body-size";
            throw new Rejection(
                    Rejection.Reason.TOO_LARGE,
                    "the request body is larger than the limit of " + shares.largestBody() + " bytes (" + cause + ")");
        }
    }

    @Override
    public void close() {
        workers.close();
    }
}
