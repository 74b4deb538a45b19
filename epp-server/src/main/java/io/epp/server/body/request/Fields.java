package io.epp.server.body.request;

import java.util.Set;

/** The top-level members of a request body that have a {@link Key}. Of duplicates the last counts, as in the engines. */
public final class Fields {
    public static final Fields NONE = new Fields(new byte[0], new int[Key.COUNT]);

    private final byte[] body;
    private final Set<Key> atAnyDepth;

    /** Where each key's value starts; 0 if it is missing. */
    private final int[] offsets;

    Fields(byte[] body, int[] offsets) {
        this(body, offsets, Set.of());
    }

    /** @param atAnyDepth the keys that occur anywhere in the body, if that is known */
    Fields(byte[] body, int[] offsets, Set<Key> atAnyDepth) {
        this.atAnyDepth = atAnyDepth;
        this.body = body;
        this.offsets = offsets;
    }

    JsonValue get(Key key) {
        int offset = offsets[key.index()];
        return offset == 0 ? JsonValue.ABSENT : new JsonValue(body, offset);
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
