package io.epp.kvevents;

import io.epp.datastore.Endpoint;
import java.util.List;
import java.util.function.LongSupplier;

/** The blocks that each rank has said it holds. Any thread may call. */
public final class PreciseIndex implements EventSink {
    /** How far the index can speak for a rank. */
    public enum Coverage {
        COMPLETE,
        /** Many of its recent blocks continue ones that were never seen, so it holds more than the index knows. */
        PARTIAL,
        /** Its topic names another model, of which the request's may be an alias or an adapter not seen so far. */
        OTHER_MODEL,
        /** It has published nothing since it joined or was forgotten. */
        SILENT
    }

    /** One prompt's unbroken run from its first block, on each rank. It does not change. */
    public interface Matches {
        Coverage coverage(Endpoint rank);

        /** The run's length, in keys. */
        int run(Endpoint rank);

        /** The same, with each key counted at the weight of its best tier. */
        double weighted(Endpoint rank);

        /** Whether the run reaches the last of the rank's blocks that the prompt fills. */
        boolean isWhole(Endpoint rank);
    }

    /** Why a stored block was not indexed. */
    public enum Skip {
        UNKNOWN_PARENT,
        UNKNOWN_BLOCK,
        UNNAMED_ADAPTER,
        OTHER_ATTENTION,
        TOKEN_COUNT,
        MEMORY
    }

    public PreciseIndex(LongSupplier maxBytes) {}

    @Override
    public void apply(Endpoint rank, String model, List<KvEvent> events) {
        throw new UnsupportedOperationException();
    }

    @Override
    public void forget(Endpoint rank) {
        throw new UnsupportedOperationException();
    }

    /**
     * @param isAdapter whether the caller knows the model to be an adapter; the index also knows those that events named
     * @param keys from {@link TokenChain}, not rooted
     */
    public Matches lookup(String model, boolean isAdapter, String salt, long[] keys, TierWeights weights) {
        throw new UnsupportedOperationException();
    }

    /** Whether any rank is publishing. */
    public boolean hasPublishers() {
        throw new UnsupportedOperationException();
    }

    /** Blocks held, counted once for each rank that holds them. */
    public long size() {
        throw new UnsupportedOperationException();
    }

    /** The rank's blocks in that tier. */
    public long blocks(Endpoint rank, Tier tier) {
        throw new UnsupportedOperationException();
    }

    /** Blocks passed over so far. */
    public long skipped(Skip reason) {
        throw new UnsupportedOperationException();
    }
}
