package io.epp.kvevents;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** One change in a rank's cache. A hash is the engine's own and means nothing outside that rank. */
@SuppressWarnings("ArrayRecordComponent") // Millions of values pass through; nobody changes or compares the arrays.
public sealed interface KvEvent {
    /**
     * Blocks that follow one another, newly in a tier.
     *
     * @param parent the block before the first; null at a prompt's start
     * @param tokens of all the blocks; none where the event only adds a tier to known blocks
     * @param extraKeys for each hash, what the engine hashed besides its tokens; shorter or empty if not sent
     * @param cacheSalt SGLang's own field; vLLM's salt is among the extra keys
     */
    record Stored(
            long[] hashes,
            @Nullable Long parent,
            int[] tokens,
            int blockSize,
            @Nullable Long loraId,
            @Nullable String loraName,
            @Nullable String cacheSalt,
            List<List<ExtraKey>> extraKeys,
            Place place,
            @Nullable String groupKind,
            @Nullable Integer slidingWindow)
            implements KvEvent {}

    record Removed(long[] hashes, Place place) implements KvEvent {}

    record Cleared() implements KvEvent {}

    /**
     * Where a block is, in the engine's words.
     *
     * @param ownership names a cache that keeps and drops blocks apart from the engine; null for the engine's own
     */
    record Place(
            @Nullable String medium,
            @Nullable Integer group,
            @Nullable String locality,
            @Nullable String ownership) {
        public static final Place UNSPECIFIED = new Place(null, null, null);

        public Place(@Nullable String medium, @Nullable Integer group, @Nullable String locality) {
            this(medium, group, locality, null);
        }
    }

    /** The wire tags none of these, so only the shape is known. */
    sealed interface ExtraKey {
        /** An adapter's name, a salt, or an older engine's media id. */
        record Text(String value) implements ExtraKey {}

        /**
         * The offset is of the item's first token from the block's. It is negative if the item began earlier, and past
         * the block if the engine's hash looks ahead.
         */
        record Media(String id, int offset) implements ExtraKey {}

        /** A prompt embedding's digest, or any other value, as hexadecimal bytes. */
        record Opaque(String hex) implements ExtraKey {}
    }
}
