package io.epp.kvevents.wire;

import io.epp.kvevents.KvEvent;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one payload says.
 *
 * @param timestamp seconds on the engine's clock; null for a bare event
 * @param rank the global data-parallel rank, if the engine sends it
 * @param unknownTypes the tag of each event that was skipped, as sent
 * @param unknownFields keys and slots that were skipped, in the batch and its known events
 * @param bytes about what the events take on the heap
 */
public record EventBatch(
        @Nullable Double timestamp,
        @Nullable Integer rank,
        List<KvEvent> events,
        List<String> unknownTypes,
        int unknownFields,
        long bytes) {}
