package io.epp.kvevents.precise;

import io.epp.datastore.Endpoint;
import io.epp.kvevents.Tier;
import io.epp.kvevents.TierWeights;
import io.epp.kvevents.precise.IndexedRank.Status;
import io.epp.kvevents.precise.PreciseIndex.Coverage;
import io.epp.kvevents.table.HolderSets;
import io.epp.kvevents.table.LongTable;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Follows one prompt on every rank at once, 64 ranks to a word. There is one pass for each block size in the pool, one
 * probe for each block, and work for a rank only where its best tier changes or its run ends.
 */
final class PromptRuns implements PreciseIndex.Matches {
    private static final int TIERS = HolderSets.TIERS;

    /** Enough for the probes to overlap, and little to waste past the end of the longest run. */
    private static final int PROBES_AT_ONCE = 64;

    private final Map<Endpoint, IndexedRank> ranks;
    private final long[] keys;
    private final TierWeights weights;
    private final Tier[] bestFirst = Tier.values();
    private final Coverage[] coverages;
    private final Status[] statuses;
    private final int[] strides;

    /** For each rank, how many keys its full-attention blocks cover. */
    private final int[] attended;

    /** For each rank and tier, how many of the run's keys have that tier as their best. */
    private final int[] keysInTier;

    /**
     * @param baseNames the names that a rank's topic may give the base model; null for an adapter, whose name is in the keys
     * @param keys rooted
     */
    PromptRuns(
            Map<Endpoint, IndexedRank> ranks,
            @Nullable Set<String> baseNames,
            long[] keys,
            TierWeights weights,
            LongTable setByKey,
            HolderSets sets) {
        this.ranks = ranks;
        this.keys = keys;
        this.weights = weights;
        Arrays.sort(bestFirst, Comparator.comparingDouble(weights::of).reversed());
        int highest = 0;
        for (IndexedRank rank : ranks.values()) {
            highest = Math.max(highest, rank.number());
        }
        int words = highest / Long.SIZE + 1;
        coverages = new Coverage[highest + 1];
        statuses = new Status[highest + 1];
        strides = new int[highest + 1];
        attended = new int[highest + 1];
        keysInTier = new int[(highest + 1) * TIERS];
        Map<Integer, long[]> ranksByStride = new HashMap<>();
        for (IndexedRank rank : ranks.values()) {
            int number = rank.number();
            Status status = rank.status();
            statuses[number] = status;
            coverages[number] = coverageOf(status, baseNames);
            if (coverages[number] != Coverage.OTHER_MODEL && status.stride() > 0) {
                strides[number] = status.stride();
                long[] sameStride = ranksByStride.computeIfAbsent(status.stride(), stride -> new long[words]);
                sameStride[number / Long.SIZE] |= 1L << number;
            }
        }
        ranksByStride.forEach((stride, running) -> follow(stride, running, setByKey, sets));
        var states = new HeldStates(keys, setByKey, sets);
        for (IndexedRank rank : ranks.values()) {
            endAtState(rank.number(), states);
        }
    }

    @Override
    public Coverage coverage(Endpoint endpoint) {
        IndexedRank rank = ranks.get(endpoint);
        return rank == null ? Coverage.SILENT : coverages[rank.number()];
    }

    @Override
    public int run(Endpoint endpoint) {
        return (int) sum(endpoint, new TierWeights(1, 1, 1));
    }

    @Override
    public double weighted(Endpoint endpoint) {
        return sum(endpoint, weights);
    }

    @Override
    public boolean isWhole(Endpoint endpoint) {
        IndexedRank rank = ranks.get(endpoint);
        int run = rank == null ? 0 : attended[rank.number()];
        return rank != null && run > 0 && keys.length - run < strides[rank.number()];
    }

    @Override
    public boolean lacksState(Endpoint endpoint) {
        IndexedRank rank = ranks.get(endpoint);
        return rank != null && run(endpoint) < attended[rank.number()];
    }

    @Override
    public boolean endsAtRemoval(Endpoint endpoint) {
        IndexedRank rank = ranks.get(endpoint);
        if (rank == null) {
            return false;
        }
        int next = attended[rank.number()] + Math.max(1, strides[rank.number()]);
        return next <= keys.length && rank.wasRemoved(keys[next - 1]);
    }

    @Override
    public boolean mayGoOn(Endpoint endpoint) {
        IndexedRank rank = ranks.get(endpoint);
        if (rank == null || !statuses[rank.number()].holdsUnseen()) {
            return false;
        }
        int end = attended[rank.number()];
        if (endsAtRemoval(endpoint)) {
            return false;
        }
        return !lacksState(endpoint)
                || statuses[rank.number()].needs().stream()
                        .noneMatch(need -> rank.wasRemoved(StateGroups.keyOf(keys[end - 1], need.group())));
    }

    @Override
    public void touch(Endpoint endpoint) {
        IndexedRank rank = ranks.get(endpoint);
        if (rank != null && attended[rank.number()] > 0) {
            rank.touch(keys[attended[rank.number()] - 1]);
        }
    }

    /** A stretch counts in a tier only as far as both its blocks and a state are in that tier or a better one. */
    private void endAtState(int rank, HeldStates states) {
        List<StateGroups.Need> needs = statuses[rank].needs();
        for (int tier = 0; tier < TIERS; tier++) {
            attended[rank] += keysInTier[rank * TIERS + tier];
        }
        int withBlocks = 0;
        int withState = 0;
        int counted = 0;
        for (int tier = 0; tier < TIERS && !needs.isEmpty(); tier++) {
            withBlocks += keysInTier[rank * TIERS + tier];
            List<Tier> goodEnough = Arrays.asList(bestFirst).subList(0, tier + 1);
            withState = states.lastResumable(rank, goodEnough, needs, strides[rank], withState, attended[rank]);
            keysInTier[rank * TIERS + tier] = Math.min(withBlocks, withState) - counted;
            counted = Math.min(withBlocks, withState);
        }
    }

    private double sum(Endpoint endpoint, TierWeights worth) {
        IndexedRank rank = ranks.get(endpoint);
        double sum = 0;
        for (int tier = 0; rank != null && tier < TIERS; tier++) {
            sum += keysInTier[rank.number() * TIERS + tier] * worth.of(bestFirst[tier]);
        }
        return sum;
    }

    private static Coverage coverageOf(Status status, @Nullable Set<String> baseNames) {
        if (baseNames != null
                && (baseNames.isEmpty() || (!status.model().isEmpty() && !baseNames.contains(status.model())))) {
            return Coverage.OTHER_MODEL;
        }
        return status.isPartial() ? Coverage.PARTIAL : status.isUsable() ? Coverage.COMPLETE : Coverage.UNUSABLE;
    }

    private void follow(int stride, long[] running, LongTable setByKey, HolderSets sets) {
        long[] atBest = new long[running.length * TIERS];
        long[] probes = new long[PROBES_AT_ONCE];
        int[] found = new int[PROBES_AT_ONCE];
        int blocks = keys.length / stride;
        int current = -1;
        for (int first = 0; first < blocks; first += PROBES_AT_ONCE) {
            int count = Math.min(PROBES_AT_ONCE, blocks - first);
            for (int i = 0; i < count; i++) {
                probes[i] = keys[(first + i + 1) * stride - 1];
            }
            setByKey.getAll(probes, count, found);
            for (int i = 0; i < count; i++) {
                if (found[i] != current && !enter(sets, found[i], (first + i) * stride, running, atBest)) {
                    return;
                }
                current = found[i];
            }
        }
        enter(sets, HolderSets.EMPTY, blocks * stride, running, atBest);
    }

    /** From that key on, the blocks have this set of holders. Returns whether any run goes on. */
    private boolean enter(HolderSets sets, int set, int position, long[] running, long[] atBest) {
        long anyRunning = 0;
        for (int word = 0; word < running.length; word++) {
            long unplaced = running[word];
            for (int tier = 0; tier < TIERS; tier++) {
                long before = atBest[word * TIERS + tier];
                long after = unplaced & sets.ranks(set, word, bestFirst[tier]);
                unplaced &= ~after;
                atBest[word * TIERS + tier] = after;
                // A stretch in one tier is as long as its end less its start.
                add(before & ~after, word, tier, position);
                add(after & ~before, word, tier, -position);
            }
            running[word] &= ~unplaced;
            anyRunning |= running[word];
        }
        return anyRunning != 0;
    }

    private void add(long rankBits, int word, int tier, int amount) {
        for (long left = rankBits; left != 0; left &= left - 1) {
            keysInTier[(word * Long.SIZE + Long.numberOfTrailingZeros(left)) * TIERS + tier] += amount;
        }
    }
}
