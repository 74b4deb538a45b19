package io.epp.kvevents.wire;

import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Each event's tag, its fields in the order of the array encoding, and those that came only with maps. */
@SuppressWarnings("ImmutableEnumChecker") // The collections are unmodifiable.
enum EventType {
    STORED(
            "BlockStored",
            List.of(
                    "block_hashes",
                    "parent_block_hash",
                    "token_ids",
                    "block_size",
                    "lora_id",
                    "medium",
                    "lora_name",
                    "extra_keys",
                    "group_idx",
                    "kv_cache_spec_kind",
                    "kv_cache_spec_sliding_window"),
            List.of("locality", "cache_salt", "ownership", "session_id", "lookahead_token_ids")),
    REMOVED("BlockRemoved", List.of("block_hashes", "medium", "group_idx"), List.of("locality", "ownership")),
    CLEARED("AllBlocksCleared", List.of(), List.of());

    private static final List<EventType> ALL = List.of(values());

    private final String tag;
    private final List<String> slots;
    private final Set<String> fields;

    EventType(String tag, List<String> slots, List<String> onlyInMaps) {
        this.tag = tag;
        this.slots = slots;
        fields = Stream.concat(slots.stream(), onlyInMaps.stream()).collect(Collectors.toUnmodifiableSet());
    }

    static @Nullable EventType tagged(String tag) {
        for (EventType type : ALL) {
            if (type.tag.equals(tag)) {
                return type;
            }
        }
        return null;
    }

    String tag() {
        return tag;
    }

    /** The field at that index after the tag; empty past the last known one. */
    String slot(int index) {
        return index < slots.size() ? slots.get(index) : "";
    }

    boolean has(String field) {
        return fields.contains(field);
    }
}
