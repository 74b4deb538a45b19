package io.epp.sim.engine;

import io.epp.kvevents.KvEvent.ExtraKey;
import io.epp.scheduling.api.Prompt;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A prompt as an engine holds it. Only {@link #blocks} decides what is cached; the rest is for KV events to tell. */
public interface EnginePrompt {
    /** The id is the engine's own number for it. */
    record Adapter(long id, String name) {}

    Prompt.Sequence blocks();

    int[] tokenIds(int from, int to);

    /** Null for the base model. */
    default @Nullable Adapter adapter() {
        return null;
    }

    /** Whether the blocks that it finds cached are announced again, as under vLLM's full report mode. */
    default boolean reportsHits() {
        return false;
    }

    /** What the block's hash covers besides its tokens and its parent. */
    default List<ExtraKey> extraKeys(int block) {
        return List.of();
    }
}
