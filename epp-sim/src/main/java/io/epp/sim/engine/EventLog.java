package io.epp.sim.engine;

import static io.epp.scheduling.api.Prompt.BLOCK_TOKENS;

import io.epp.kvevents.KvEvent;
import io.epp.kvevents.KvEvent.ExtraKey;
import io.epp.kvevents.KvEvent.Place;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Words a step's changes to the cache as vLLM does, and hands them over as one batch. Free if nobody listens. */
final class EventLog {
    static final Place GPU = new Place("GPU", 0, null);
    static final Place CPU = new Place("CPU", 0, null);

    private static final int[] NO_TOKENS = {};

    private final @Nullable Consumer<List<KvEvent>> publisher;
    private List<KvEvent> batch = new ArrayList<>();

    EventLog(@Nullable Consumer<List<KvEvent>> publisher) {
        this.publisher = publisher;
    }

    /** The prompt's blocks {@code from..to)} are on the GPU. */
    void stored(EnginePrompt prompt, int from, int to) {
        if (publisher == null || from == to) {
            return;
        }
        long[] hashes = new long[to - from];
        List<List<ExtraKey>> extraKeys = new ArrayList<>(hashes.length);
        for (int block = from; block < to; block++) {
            hashes[block - from] = prompt.blocks().hash(block);
            extraKeys.add(prompt.extraKeys(block));
        }
        EnginePrompt.Adapter adapter = prompt.adapter();
        batch.add(new KvEvent.Stored(
                hashes,
                from == 0 ? null : prompt.blocks().hash(from - 1),
                prompt.tokenIds(from * BLOCK_TOKENS, to * BLOCK_TOKENS),
                BLOCK_TOKENS,
                adapter == null ? null : adapter.id(),
                adapter == null ? null : adapter.name(),
                null,
                extraKeys,
                GPU,
                "full_attention",
                null));
    }

    /** Such an event has only the hash, so it must come while the block is still on the GPU. */
    void offloaded(long hash) {
        if (publisher != null) {
            batch.add(new KvEvent.Stored(
                    new long[] {hash}, null, NO_TOKENS, 0, null, null, null, List.of(), CPU, null, null));
        }
    }

    void removed(long hash, Place place) {
        if (publisher != null) {
            batch.add(new KvEvent.Removed(new long[] {hash}, place));
        }
    }

    void cleared() {
        if (publisher != null) {
            batch.add(new KvEvent.Cleared());
        }
    }

    void publish() {
        if (publisher != null && !batch.isEmpty()) {
            List<KvEvent> full = batch;
            batch = new ArrayList<>();
            publisher.accept(full);
        }
    }
}
