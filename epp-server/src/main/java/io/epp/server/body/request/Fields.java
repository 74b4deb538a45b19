package io.epp.server.body.request;

import java.util.Set;

/** The top-level members of a request body that have a {@link Key}. Of duplicates the last counts, as in the engines. */
public final class Fields {
    static final Fields NONE = new Fields(new JsonText(new byte[0]), new int[Key.COUNT], Set.of());

    private final JsonText text;
    private final Set<Key> atAnyDepth;

    /** Where each key's value starts; 0 if it is missing. */
    private final int[] offsets;

    /** @param atAnyDepth the keys that occurred anywhere in the body when it was parsed; empty for a nested object */
    Fields(JsonText text, int[] offsets, Set<Key> atAnyDepth) {
        this.text = text;
        this.offsets = offsets;
        this.atAnyDepth = atAnyDepth;
    }

    JsonText text() {
        return text;
    }

    Set<Key> keysAtAnyDepth() {
        return atAnyDepth;
    }

    JsonValue get(Key key) {
        int offset = offsets[key.index()];
        return offset == 0 ? JsonValue.ABSENT : new JsonValue(text, offset);
    }

    /** Whether it is there at all, even as null. */
    boolean mentions(Key key) {
        return offsets[key.index()] != 0;
    }

    boolean isAnywhere(Key key) {
        return atAnyDepth.contains(key);
    }

    boolean has(Key key) {
        return get(key).isPresent();
    }
}
