package io.epp.bench;

import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.kvevents.KvEvent;
import io.epp.kvevents.KvEvent.Place;
import io.epp.kvevents.precise.PreciseIndex;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;

/** An index of 100 ranks that take turns to store a prompt no other has, and once full to evict their oldest. */
final class BusyPool {
    static final String MODEL = "model";
    static final int BLOCK_SIZE = 16;
    static final int PROMPT_BLOCKS = 64;
    static final int FULL_BLOCKS = 10_000_000;
    static final Place GPU = new Place("GPU", 0, null);

    final PreciseIndex index = new PreciseIndex(() -> Long.MAX_VALUE);
    final List<Endpoint> ranks;

    final KvEvent.Removed removal = new KvEvent.Removed(new long[PROMPT_BLOCKS], GPU);
    final KvEvent.Stored store = stored(new long[PROMPT_BLOCKS], tokens(1, PROMPT_BLOCKS * BLOCK_SIZE), GPU);

    private final List<KvEvent> batch = List.of(removal, store);
    private int prompts;
    private int promptsHeld;

    BusyPool() {
        var datastore = new Datastore();
        datastore.replace(
                IntStream.range(0, 100)
                        .mapToObj(i -> new EndpointSpec("bench", "r" + i, new Address("127.0.0.1", 8000 + i), Map.of()))
                        .toList(),
                "benchmark");
        ranks = datastore.snapshot().endpoints();
    }

    static int[] tokens(long seed, int count) {
        return new Random(seed).ints(count, 0, 150_000).toArray();
    }

    static KvEvent.Stored stored(long[] hashes, int[] tokens, Place place) {
        return new KvEvent.Stored(
                hashes, null, tokens, BLOCK_SIZE, null, null, null, List.of(), place, "full_attention", null);
    }

    /** Stores at least that many blocks in all, the same number on each rank. */
    void fillTo(int blocks) {
        while (prompts * PROMPT_BLOCKS < blocks || prompts % ranks.size() != 0) {
            nextBatch();
            apply(List.of(store));
        }
        promptsHeld = prompts;
    }

    /** Rewrites the removal and the store, in their hashes and the first token. */
    List<KvEvent> nextBatch() {
        prompts++;
        store.tokens()[0] = prompts;
        for (int block = 0; block < PROMPT_BLOCKS; block++) {
            store.hashes()[block] = hash(prompts, block);
            removal.hashes()[block] = hash(prompts - promptsHeld, block);
        }
        return batch;
    }

    /** Applies events for the rank that the last batch belongs to. */
    void apply(List<KvEvent> events) {
        index.apply(ranks.get(prompts % ranks.size()), MODEL, events);
    }

    /** Fails a run whose speed came from stores or removals that had no effect. */
    void checkSteady() {
        if (index.size() != (long) promptsHeld * PROMPT_BLOCKS) {
            throw new IllegalStateException("the index has drifted to " + index.size() + " blocks");
        }
    }

    private static long hash(long prompt, int block) {
        return (prompt * PROMPT_BLOCKS + block) * 0x9E3779B97F4A7C15L;
    }
}
