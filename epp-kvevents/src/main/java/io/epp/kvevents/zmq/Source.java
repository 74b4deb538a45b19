package io.epp.kvevents.zmq;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.kvevents.Subscription;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Which publisher is an endpoint's.
 *
 * @param rank the global data-parallel rank, or the endpoint's place on its host where that has to stand in for it
 * @param events where to dial; null not to
 * @param replay null if there is none
 * @param problem why the endpoint can have no events; null if it can
 */
record Source(
        Endpoint endpoint,
        int rank,
        @Nullable Address events,
        @Nullable Address replay,
        @Nullable String problem) {
    /** On an endpoint, the event port of its rank 0, in place of the pool's. */
    static final String PORT_LABEL = "kv-events-port";

    private static final int MAX_PORT = 65535;

    /**
     * The sources of all endpoints on one IP address. Engines that were started apart each call themselves rank 0, so
     * where ranks clash the serving ports tell them apart.
     *
     * @param firstPort the serving port that goes with rank 0, for endpoints that are not pods
     */
    static List<Source> ofHost(List<Endpoint> host, int firstPort, Subscription subscription) {
        Set<List<Object>> claims = new HashSet<>();
        boolean ranksClash = false;
        for (Endpoint endpoint : host) {
            ranksClash |= !claims.add(List.of(portLabel(endpoint), rankOf(endpoint, firstPort)));
        }
        claims.clear();
        List<Source> sources = new ArrayList<>();
        for (Endpoint endpoint : host) {
            boolean whole = endpoint.spec().engineRank() == EndpointSpec.WHOLE_PORT;
            int rank = ranksClash && whole ? placeOf(endpoint, firstPort) : rankOf(endpoint, firstPort);
            boolean free = claims.add(List.of(portLabel(endpoint), rank));
            sources.add(
                    free || (subscription.dialPort() == 0 && subscription.replayPort() == 0)
                            ? of(endpoint, rank, subscription)
                            : without(
                                    endpoint,
                                    "another endpoint on its host is rank " + rank
                                            + " too; give each engine's port in the label " + PORT_LABEL));
        }
        return sources;
    }

    private static Source of(Endpoint endpoint, int rank, Subscription subscription) {
        int ranks = endpoint.globalRanks().size();
        if (ranks > 1) {
            return without(
                    endpoint,
                    "its port serves " + ranks + " data-parallel ranks, whose caches a request"
                            + " cannot be aimed at; for vLLM, pass --split-engine-ranks");
        }
        String label = portLabel(endpoint);
        int shift = rank;
        if (!label.isEmpty() && subscription.dialPort() != 0) {
            if (!label.matches("[1-9]\\d{0,4}")) {
                return without(endpoint, "the label " + PORT_LABEL + " is " + Ledger.quoted(label) + ", not a port");
            }
            shift += Integer.parseInt(label) - subscription.dialPort();
        }
        for (int base : new int[] {subscription.dialPort(), subscription.replayPort()}) {
            if (base != 0 && (base + shift < 1 || base + shift > MAX_PORT)) {
                return without(endpoint, "rank " + rank + " would use " + (base + shift) + ", which is not a port");
            }
        }
        return new Source(
                endpoint,
                rank,
                shifted(endpoint, subscription.dialPort(), shift),
                shifted(endpoint, subscription.replayPort(), shift),
                null);
    }

    /** Whether the engine itself has said which rank this is. */
    boolean isRankKnown() {
        return !endpoint.globalRanks().isEmpty();
    }

    /** Whether a batch from that rank is this endpoint's, by the engine's word or else by the endpoint's place. */
    boolean isRank(int batchRank) {
        return isRankKnown() ? endpoint.globalRanks().contains(batchRank) : rank == batchRank;
    }

    private static int rankOf(Endpoint endpoint, int firstPort) {
        return endpoint.globalRanks().stream().min(Integer::compare).orElseGet(() -> placeOf(endpoint, firstPort));
    }

    private static int placeOf(Endpoint endpoint, int firstPort) {
        EndpointSpec.PodPort pod = endpoint.spec().pod();
        if (pod != null) {
            return pod.portIndex();
        }
        return portLabel(endpoint).isEmpty() ? endpoint.address().port() - firstPort : 0;
    }

    private static String portLabel(Endpoint endpoint) {
        return endpoint.spec().labels().getOrDefault(PORT_LABEL, "");
    }

    private static @Nullable Address shifted(Endpoint endpoint, int base, int shift) {
        return base == 0 ? null : new Address(endpoint.address().ip(), base + shift);
    }

    private static Source without(Endpoint endpoint, String problem) {
        return new Source(endpoint, 0, null, null, problem);
    }
}
