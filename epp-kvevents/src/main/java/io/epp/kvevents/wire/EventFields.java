package io.epp.kvevents.wire;

import io.epp.kvevents.KvEvent;
import io.epp.kvevents.KvEvent.ExtraKey;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.msgpack.value.ValueType;

/** Gathers one event's fields by name, so that the array and map encodings share every rule. */
final class EventFields {
    private final Cursor in;
    private long @Nullable [] hashes;
    private boolean hasParent;
    private @Nullable Long parent;
    private int @Nullable [] tokens;
    private @Nullable Integer blockSize;
    private @Nullable Long loraId;
    private @Nullable String loraName;
    private @Nullable String cacheSalt;
    private List<List<ExtraKey>> extraKeys = List.of();
    private @Nullable String medium;
    private @Nullable Integer group;
    private @Nullable String locality;
    private @Nullable String ownership;
    private @Nullable String groupKind;
    private @Nullable Integer slidingWindow;

    EventFields(Cursor in) {
        this.in = in;
    }

    /** Reads the next value as that field. Skips it and returns false if an event of this type has no such field. */
    boolean read(EventType type, String name) throws IOException, DamagedPayloadException {
        if (!type.has(name)) {
            in.skip(1);
            return false;
        }
        switch (name) {
            case "block_hashes" -> hashes = readHashes();
            case "parent_block_hash" -> readParent();
            case "token_ids" -> tokens = readTokens();
            case "block_size" -> blockSize = in.count(name);
            case "lora_id" -> loraId = in.nil() ? null : Long.valueOf(in.integer(name));
            case "lora_name" -> readAdapterOrMetadata();
            case "cache_salt" -> cacheSalt = in.keptText(name);
            case "extra_keys" -> extraKeys = readExtraKeys();
            case "medium" -> medium = in.keptText(name);
            case "group_idx" -> group = in.count(name);
            case "locality" -> locality = in.keptText(name);
            case "ownership" -> ownership = in.keptText(name);
            case "kv_cache_spec_kind" -> groupKind = in.keptText(name);
            case "kv_cache_spec_sliding_window" -> slidingWindow = in.count(name);
            default -> in.skip(1); // Known, and of no use for routing.
        }
        return true;
    }

    KvEvent toEvent(EventType type) throws DamagedPayloadException {
        if (type == EventType.CLEARED) {
            return new KvEvent.Cleared();
        }
        if (hashes == null) {
            throw lacks(type, "block_hashes");
        }
        var place = new KvEvent.Place(medium, group, locality, ownership);
        if (type == EventType.REMOVED) {
            return new KvEvent.Removed(hashes, place);
        }
        if (!hasParent) {
            throw lacks(type, "parent_block_hash");
        }
        if (tokens == null) {
            throw lacks(type, "token_ids");
        }
        if (blockSize == null) {
            throw lacks(type, "block_size");
        }
        return new KvEvent.Stored(
                hashes,
                parent,
                tokens,
                blockSize,
                loraId,
                loraName,
                cacheSalt,
                extraKeys,
                place,
                groupKind,
                slidingWindow);
    }

    private DamagedPayloadException lacks(EventType type, String field) {
        return in.damage(type.tag() + " has no " + field);
    }

    private long[] readHashes() throws IOException, DamagedPayloadException {
        int count = in.array("block_hashes");
        in.reserve((long) count * Long.BYTES);
        long[] read = new long[count];
        for (int i = 0; i < count; i++) {
            read[i] = in.hash("a block hash");
        }
        return read;
    }

    private void readParent() throws IOException, DamagedPayloadException {
        hasParent = true;
        // llm-d's simulator sends 0 for none.
        long hash = in.nil() ? 0 : in.hash("parent_block_hash");
        parent = hash == 0 ? null : Long.valueOf(hash);
    }

    private int[] readTokens() throws IOException, DamagedPayloadException {
        int count = in.array("token_ids");
        in.reserve((long) count * Integer.BYTES);
        int[] read = new int[count];
        for (int i = in.plainIntegers(read); i < count; i++) {
            read[i] = in.peek() == ValueType.ARRAY ? readFirstOfPair() : readToken();
        }
        return read;
    }

    /** With EAGLE, SGLang sends each token together with the next. */
    private int readFirstOfPair() throws IOException, DamagedPayloadException {
        if (in.array("a token pair") != 2) {
            throw in.damage("a token pair does not have two members");
        }
        int token = readToken();
        in.skip(1);
        return token;
    }

    private int readToken() throws IOException, DamagedPayloadException {
        return (int) in.integer("a token", Integer.MIN_VALUE, 0xFFFF_FFFFL);
    }

    /** In its arrays SGLang puts a map with the salt where vLLM puts the adapter's name. */
    private void readAdapterOrMetadata() throws IOException, DamagedPayloadException {
        if (in.peek() != ValueType.MAP) {
            loraName = in.keptText("lora_name");
            return;
        }
        for (int left = in.map("metadata"); left > 0; left--) {
            if (in.key().equals("cache_salt")) {
                cacheSalt = in.keptText("cache_salt");
            } else {
                in.skip(1);
            }
        }
    }

    private List<List<ExtraKey>> readExtraKeys() throws IOException, DamagedPayloadException {
        int blocks = in.nil() ? 0 : in.array("extra_keys");
        in.reserve((long) blocks * Long.BYTES);
        List<List<ExtraKey>> read = new ArrayList<>(blocks);
        for (int block = 0; block < blocks; block++) {
            read.add(in.nil() ? List.of() : readKeysOfBlock());
        }
        return read;
    }

    private List<ExtraKey> readKeysOfBlock() throws IOException, DamagedPayloadException {
        int count = in.array("a block's extra keys");
        in.reserve((long) count * Long.BYTES);
        List<ExtraKey> keys = new ArrayList<>(count);
        for (int i = 0; i < count; i++) {
            keys.add(readExtraKey());
        }
        return keys;
    }

    private ExtraKey readExtraKey() throws IOException, DamagedPayloadException {
        String what = "an extra key";
        int start = in.position();
        if (in.peek() == ValueType.STRING) {
            String text = in.text(what);
            in.reserve(text.length());
            return new ExtraKey.Text(text);
        }
        if (in.peek() == ValueType.ARRAY && in.array(what) == 2 && in.peek() == ValueType.STRING) {
            String id = in.text(what);
            if (in.peek() == ValueType.INTEGER) {
                in.reserve(id.length());
                return new ExtraKey.Media(id, (int) in.integer("a media offset", Integer.MIN_VALUE, Integer.MAX_VALUE));
            }
        }
        if (in.position() != start) {
            in.rewind(start);
        }
        return new ExtraKey.Opaque(in.hex(what));
    }
}
