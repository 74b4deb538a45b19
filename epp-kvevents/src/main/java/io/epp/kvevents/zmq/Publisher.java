package io.epp.kvevents.zmq;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import org.jspecify.annotations.Nullable;

/**
 * Which publisher is an endpoint's.
 *
 * @param rank the global data-parallel rank, or the endpoint's place on its host where that has to stand in for it
 * @param events where to dial; null not to
 * @param replay null if there is none
 * @param problem why the endpoint can have no events; null if it can
 */
record Publisher(
        Endpoint endpoint,
        int rank,
        @Nullable Address events,
        @Nullable Address replay,
        @Nullable String problem) {
    /** Whether the engine itself has said which rank this is. */
    boolean isRankKnown() {
        return !endpoint.globalRanks().isEmpty();
    }

    /** Whether a batch from that rank is this endpoint's, going by the rank that the engine reports or else by the endpoint's position on its host. */
    boolean isRank(int batchRank) {
        return isRankKnown() ? endpoint.globalRanks().contains(batchRank) : rank == batchRank;
    }
}
