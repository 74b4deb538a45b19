package io.epp.server.body;

/** The top-level members of a request body that have a {@link Key}. Of duplicates the last counts, as in the engines. */
public final class Fields {
    public static final Fields NONE = new Fields(new byte[0], new int[Key.COUNT]);

    private final byte[] body;

    /** Where each key's value starts; 0 if it is missing. */
    private final int[] offsets;

    Fields(byte[] body, int[] offsets) {
        this.body = body;
        this.offsets = offsets;
    }

    JsonValue get(Key key) {
        int offset = offsets[key.index()];
        return offset == 0 ? JsonValue.ABSENT : new JsonValue(body, offset);
    }

    boolean has(Key key) {
        return get(key).isPresent();
    }
}
