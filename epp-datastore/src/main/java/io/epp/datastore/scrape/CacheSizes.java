package io.epp.datastore.scrape;

import java.util.Collection;
import java.util.Map;

/** Works out each rank's {@link Quantity#CACHE_TOKENS} from its blocks, for a page that does not state them. */
final class CacheSizes {
    private CacheSizes() {}

    /** For engines that report each rank's own blocks. */
    static void fromOwnBlocks(Collection<Page.Rank> ranks) {
        ranks.forEach(rank -> set(rank, tokensInBlocks(rank)));
    }

    /**
     * For vLLM, which writes the sum of a port's blocks on the series of every engine, or in older versions on one
     * series. Counts that differ cannot be that sum, so they are taken as each rank's own.
     */
    static void fromSummedBlocks(Map<String, Page.Rank> ranks) {
        double[] totals = ranks.values().stream()
                .mapToDouble(CacheSizes::tokensInBlocks)
                .filter(tokens -> !Double.isNaN(tokens))
                .distinct()
                .toArray();
        var engines = ranks.entrySet().stream()
                .filter(rank -> !rank.getKey().isEmpty())
                .map(Map.Entry::getValue)
                .toList();
        if (totals.length == 1 && !engines.isEmpty()) {
            engines.forEach(rank -> set(rank, totals[0] / engines.size()));
        } else {
            fromOwnBlocks(ranks.values());
        }
    }

    private static double tokensInBlocks(Page.Rank rank) {
        return rank.get(Quantity.BLOCK_TOKENS) * rank.get(Quantity.BLOCKS);
    }

    private static void set(Page.Rank rank, double tokens) {
        if (Double.isFinite(tokens)) {
            rank.values().put(Quantity.CACHE_TOKENS, tokens);
        }
    }
}
