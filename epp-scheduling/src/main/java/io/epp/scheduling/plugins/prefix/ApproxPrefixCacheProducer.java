package io.epp.scheduling.plugins.prefix;

import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;
import io.epp.kvevents.approximate.ApproximateIndex;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.plugins.support.Require;
import java.util.Arrays;
import java.util.List;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** Assumes that an endpoint has cached the prompts most recently sent to it, as many as its cache tiers hold. */
public final class ApproxPrefixCacheProducer implements PrefixProducer, LeaseObserver {
    public static final PluginType<Parameters> TYPE =
            new PluginType<>(DEFAULT, Parameters.class, ApproxPrefixCacheProducer::new);

    record Parameters(
            @Default("64") int blockSizeTokens,
            @Default("131072") int maxPrefixTokensToMatch,
            @Default("2048") int maxPrefixBlocksToMatch,
            @Default("31250") int lruCapacityPerServer,
            @Default("true") boolean autoTune) {
        Parameters {
            Require.between("blockSizeTokens", blockSizeTokens, 0, 1 << 20);
            Require.atLeast("maxPrefixTokensToMatch", maxPrefixTokensToMatch, 0);
            Require.atLeast("maxPrefixBlocksToMatch", maxPrefixBlocksToMatch, 0);
            Require.atLeast("lruCapacityPerServer", lruCapacityPerServer, 1);
            blockSizeTokens = Prompt.BLOCK_TOKENS * Math.max(1, Prompt.blocksOf(blockSizeTokens));
        }

        int maxBlocks() {
            if (maxPrefixTokensToMatch > 0) {
                return maxPrefixTokensToMatch / blockSizeTokens;
            }
            return maxPrefixBlocksToMatch > 0 ? maxPrefixBlocksToMatch : Integer.MAX_VALUE;
        }
    }

    private final Parameters parameters;
    private final ApproximateIndex index;
    private final Cycle.Key<Lookup> lookup = new Cycle.Key<>(Lookup::new);
    private long withdrawals;

    private ApproxPrefixCacheProducer(Parameters parameters, PluginContext context) {
        this.parameters = parameters;
        LongSupplier bytes = context.claimIndexBytes();
        index = context.keep(parameters.blockSizeTokens(), () -> new ApproximateIndex(bytes));
        long maxTokens = (long) parameters.maxBlocks() * parameters.blockSizeTokens();
        if (maxTokens < Prompt.MIN_USEFUL_TOKENS) {
            context.warn("only the first " + maxTokens + " tokens of a prompt are matched, and a match under "
                    + Prompt.MIN_USEFUL_TOKENS + " earns nothing; raise maxPrefixTokensToMatch");
        }
    }

    @Override
    public PrefixMatch match(Cycle cycle) {
        return cycle.get(lookup);
    }

    /** Takes a step towards the index's present share of memory, as a request would. */
    public void follow(PoolSnapshot pool) {
        index.follow(pool);
    }

    /** Another thread may see an old figure. */
    public long heapBytes() {
        return index.bytes();
    }

    @Override
    public long indexedBlocks() {
        return index.size();
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        // The lookup must see the index as it was before this request.
        var unused = cycle.get(lookup);
        for (long[] chain : chainsOf(cycle.request())) {
            index.record(endpoint, chain, capacityOf(endpoint));
        }
    }

    /** A request that failed meanwhile may have taken back blocks that this one shares with it. */
    @Override
    public void onFirstChunk(Cycle cycle, Endpoint endpoint) {
        if (withdrawals != cycle.get(lookup).withdrawalsBefore) {
            for (long[] head : chainsOf(cycle.request())) {
                index.restore(endpoint, head, capacityOf(endpoint));
            }
        }
    }

    @Override
    public void onFailed(Cycle cycle, Endpoint endpoint, int cachedTokens) {
        Lookup found = cycle.get(lookup);
        for (long[] chain : chainsOf(cycle.request())) {
            withdraw(endpoint, chain, found.matchedBlocks(endpoint));
        }
    }

    @Override
    public void onFailedAtReplica(PoolSnapshot pool, Endpoint endpoint, Prompt.Sequence scoped, int cachedTokens) {
        index.follow(pool);
        withdraw(endpoint, chainOf(scoped, 0), -Math.floorDiv(-cachedTokens, parameters.blockSizeTokens()));
    }

    private void withdraw(Endpoint endpoint, long[] chain, int keptBlocks) {
        withdrawals++;
        index.withdraw(endpoint, chain, keptBlocks);
    }

    @Override
    public void onPlacedByPeer(PoolSnapshot pool, Endpoint endpoint, Prompt.Sequence scoped) {
        index.follow(pool);
        index.record(endpoint, chainOf(scoped, 0), capacityOf(endpoint));
    }

    private long capacityOf(Endpoint endpoint) {
        double reported = endpoint.lastMetrics().tokensInAllTiers();
        return parameters.autoTune() && reported > 0
                ? (long) (reported / parameters.blockSizeTokens())
                : parameters.lruCapacityPerServer();
    }

    /** They are not kept, since a request keeps its lookup for as long as it is open. */
    private long[][] chainsOf(Request request) {
        long scope = request.cacheScope();
        List<Prompt.Sequence> sequences = request.prompt().sequences();
        long[][] chains = new long[sequences.size()][];
        Arrays.setAll(chains, i -> chainOf(sequences.get(i), scope));
        return chains;
    }

    /** The sequence's hashes at this producer's block size. */
    private long[] chainOf(Prompt.Sequence sequence, long scope) {
        int stride = parameters.blockSizeTokens() / Prompt.BLOCK_TOKENS;
        long[] chain = new long[Math.min((sequence.blocks() + stride - 1) / stride, parameters.maxBlocks())];
        for (int block = 0; block < chain.length; block++) {
            chain[block] = scope ^ sequence.hash(Math.min((block + 1) * stride, sequence.blocks()) - 1);
        }
        return chain;
    }

    private final class Lookup implements PrefixMatch {

        private final int[] blocksBySlot;
        private final int promptTokens;
        private final long withdrawalsBefore = withdrawals;
        private int totalBlocks;

        /** Only for a batch of prompts, since a request keeps its lookup for as long as it is open. */
        private final int @Nullable [] tokensBySlot;

        Lookup(Cycle cycle) {
            index.follow(cycle.pool());
            List<Prompt.Sequence> sequences = cycle.request().prompt().sequences();

            promptTokens = cycle.request().prompt().tokens();
            long[][] chains = chainsOf(cycle.request());
            for (long[] chain : chains) {
                totalBlocks += chain.length;
            }
            if (chains.length == 1) {
                blocksBySlot = index.matchedBlocks(chains[0]);
                tokensBySlot = null;
                return;
            }
            blocksBySlot = new int[cycle.pool().slots()];
            tokensBySlot = new int[blocksBySlot.length];
            for (int i = 0; i < chains.length; i++) {
                int[] matched = index.matchedBlocks(chains[i]);
                for (int slot = 0; slot < matched.length; slot++) {
                    blocksBySlot[slot] += matched[slot];
                    tokensBySlot[slot] += Math.min(
                            matched[slot] * parameters.blockSizeTokens(),
                            sequences.get(i).tokens());
                }
            }
        }

        @Override
        public int totalBlocks() {
            return totalBlocks;
        }

        @Override
        public int matchedBlocks(Endpoint endpoint) {
            return blocksBySlot[endpoint.slot()];
        }

        @Override
        public int matchedTokens(Endpoint endpoint) {
            return tokensBySlot != null
                    ? tokensBySlot[endpoint.slot()]
                    : Math.min(matchedBlocks(endpoint) * parameters.blockSizeTokens(), promptTokens);
        }
    }
}
