package io.epp.server;

import io.epp.sim.workload.Generated;
import io.epp.sim.workload.MooncakeTrace;
import io.epp.sim.workload.TraceException;
import io.epp.sim.workload.WorkloadRequest;
import io.epp.testing.RealParts;
import java.util.List;

/** Streamed chats of several turns, for tests that need realistic traffic but no particular trace. */
final class Conversations {
    private static final double REQUESTS_PER_SECOND = 3;

    private Conversations() {}

    /** Reads Mooncake's conversation trace if the third-party data is there, and otherwise generates the chats. */
    static List<WorkloadRequest> first(int count) throws TraceException {
        return RealParts.hasFixtures()
                ? MooncakeTrace.read(RealParts.fixture("traces/conversation_trace.jsonl.gz"), count)
                : Generated.AGENT.generate(count, 4, 400_000, 1).at(REQUESTS_PER_SECOND);
    }
}
