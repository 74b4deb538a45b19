package io.epp.scheduling.plugins.cost;

import com.dynatrace.hash4j.hashing.Hashing;
import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Lets replicas that cannot see each other's picks agree on a home for a new prefix, by rendezvous hashing. They would otherwise agree only
 * while their pages of the engines' metrics are the same, and a burst would be prefilled once for each replica.
 * A home overrides differences in load, so it weighs little unless new prefixes do come in bursts.
 */
final class Rendezvous {
    static final int NONE = -1;

    /** A home's cost is multiplied by one of these, so that load can still outweigh it. The replay chose the values. */
    private static final double USUAL_DISCOUNT = 0.9;

    private static final double BURST_DISCOUNT = 0.7;

    /** A request belongs to a burst if it has the new prefix of one of this many requests before it. */
    private static final int RECENT_REQUESTS = 8;

    /** Bursts are frequent if this share of the requests belongs to them, in a moving average over about that many requests. */
    private static final double LEAST_BURST_SHARE = 0.1;

    private static final int AVERAGED_REQUESTS = 128;

    /** A prompt up to a block that no candidate has cached. */
    private record NewPrefix(int block, long hash) {
        /** Null if too little of the prompt is new. */
        static @Nullable NewPrefix of(Request request, int bestMatch) {
            return upTo(request, (bestMatch + Prompt.MIN_USEFUL_TOKENS) / Prompt.BLOCK_TOKENS);
        }

        static @Nullable NewPrefix upTo(Request request, int block) {
            List<Prompt.Sequence> sequences = request.prompt().sequences();
            return sequences.size() != 1 || block >= sequences.get(0).blocks()
                    ? null
                    : new NewPrefix(
                            block, request.cacheScope() ^ sequences.get(0).hash(block));
        }
    }

    private final @Nullable NewPrefix[] recent = new NewPrefix[RECENT_REQUESTS];
    private int oldest;
    private double burstShare;

    /** Notes a pick. A retry passes for a burst with its own first attempt, which at worst strengthens the discount for a while. */
    void note(Request request, int bestMatch) {
        boolean isInBurst = false;
        for (NewPrefix earlier : recent) {
            isInBurst |= earlier != null && earlier.equals(NewPrefix.upTo(request, earlier.block()));
        }
        burstShare += ((isInBurst ? 1 : 0) - burstShare) / AVERAGED_REQUESTS;
        recent[oldest] = NewPrefix.of(request, bestMatch);
        oldest = (oldest + 1) % recent.length;
    }

    double discount() {
        return burstShare < LEAST_BURST_SHARE ? USUAL_DISCOUNT : BURST_DISCOUNT;
    }

    /** The index of the prompt's home among the candidates that have its best match, or {@link #NONE}. */
    static int homeOf(Request request, List<Endpoint> candidates, PrefixMatch match, int bestMatch) {
        NewPrefix prefix = NewPrefix.of(request, bestMatch);
        if (prefix == null) {
            return NONE;
        }
        int home = NONE;
        long highest = Long.MIN_VALUE;
        for (int i = 0; i < candidates.size(); i++) {
            Endpoint candidate = candidates.get(i);
            long weight = Hashing.xxh3_64().hashLongLongToLong(prefix.hash(), nameOf(candidate));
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
