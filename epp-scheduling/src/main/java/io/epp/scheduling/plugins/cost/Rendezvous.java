package io.epp.scheduling.plugins.cost;

import com.dynatrace.hash4j.hashing.Hashing;
import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import java.util.List;

/**
 * Lets replicas that cannot see each other's picks agree on a home for a new prefix, by rendezvous hashing. They would otherwise agree only
 * while their pages of the engines' metrics are the same, and a burst would be prefilled once for each replica.
 */
final class Rendezvous {
    static final int NONE = -1;

    private Rendezvous() {}

    /** The index of the prompt's home among the candidates that have its best match; {@link #NONE} if too little of it is new. */
    static int homeOf(Request request, List<Endpoint> candidates, PrefixMatch match, int bestMatch) {
        List<Prompt.Sequence> sequences = request.prompt().sequences();
        int block = (bestMatch + Prompt.MIN_USEFUL_TOKENS) / Prompt.BLOCK_TOKENS;
        if (sequences.size() != 1 || block >= sequences.get(0).blocks()) {
            return NONE;
        }
        long prefix = request.cacheScope() ^ sequences.get(0).hash(block);
        int home = NONE;
        long highest = Long.MIN_VALUE;
        for (int i = 0; i < candidates.size(); i++) {
            Endpoint candidate = candidates.get(i);
            long weight = Hashing.xxh3_64().hashLongLongToLong(prefix, nameOf(candidate));
            if (weight >= highest && match.matchedTokens(candidate) == bestMatch) {
                home = i;
                highest = weight;
            }
        }
        return home;
    }

    /** It is the same in every replica, which a slot is not. */
    private static long nameOf(Endpoint endpoint) {
        Address address = endpoint.address();
        return (long) address.ip().hashCode() << Integer.SIZE
                ^ (long) address.port() << Short.SIZE
                ^ endpoint.spec().engineRank();
    }
}
