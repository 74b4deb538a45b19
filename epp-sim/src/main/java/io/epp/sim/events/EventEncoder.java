package io.epp.sim.events;

import io.epp.kvevents.KvEvent;
import io.epp.kvevents.KvEvent.ExtraKey;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigInteger;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.msgpack.core.MessageBufferPacker;
import org.msgpack.core.MessagePack;
import org.msgpack.core.MessagePacker;

/** Writes a batch with the same bytes as vLLM's msgspec structs. */
final class EventEncoder {
    /** These have a default in vLLM, so a map leaves them out when they are nil. An array never does. */
    private static final Set<String> OPTIONAL =
            Set.of("extra_keys", "group_idx", "kv_cache_spec_kind", "kv_cache_spec_sliding_window");

    private EventEncoder() {}

    static byte[] encode(double epochSeconds, List<KvEvent> events, int rank, EventEncoding encoding) {
        try (MessageBufferPacker out = MessagePack.newDefaultBufferPacker()) {
            out.packArrayHeader(3).packDouble(epochSeconds).packArrayHeader(events.size());
            for (KvEvent event : events) {
                packEvent(fieldsOf(event), encoding, out);
            }
            out.packInt(rank);
            return out.toByteArray();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** In the order of an array's slots. */
    private static Map<String, @Nullable Object> fieldsOf(KvEvent event) {
        Map<String, @Nullable Object> fields = new LinkedHashMap<>();
        if (event instanceof KvEvent.Stored stored) {
            fields.put("type", "BlockStored");
            fields.put("block_hashes", stored.hashes());
            fields.put("parent_block_hash", stored.parent());
            fields.put("token_ids", stored.tokens());
            fields.put("block_size", stored.blockSize());
            fields.put("lora_id", stored.loraId());
            fields.put("medium", stored.place().medium());
            fields.put("lora_name", stored.loraName());
            fields.put("extra_keys", stored.extraKeys());
            fields.put("group_idx", stored.place().group());
            fields.put("kv_cache_spec_kind", stored.groupKind());
            fields.put("kv_cache_spec_sliding_window", stored.slidingWindow());
        } else if (event instanceof KvEvent.Removed removed) {
            fields.put("type", "BlockRemoved");
            fields.put("block_hashes", removed.hashes());
            fields.put("medium", removed.place().medium());
            fields.put("group_idx", removed.place().group());
        } else {
            fields.put("type", "AllBlocksCleared");
        }
        return fields;
    }

    private static void packEvent(Map<String, @Nullable Object> fields, EventEncoding encoding, MessagePacker out)
            throws IOException {
        if (encoding == EventEncoding.MAP) {
            fields.entrySet().removeIf(field -> OPTIONAL.contains(field.getKey()) && isNil(field.getValue()));
            out.packMapHeader(fields.size());
        } else {
            out.packArrayHeader(fields.size());
        }
        for (var field : fields.entrySet()) {
            if (encoding == EventEncoding.MAP) {
                out.packString(field.getKey());
            }
            pack(field.getValue(), out);
        }
    }

    /** The only lists are of extra keys, and vLLM sends nil for none. */
    private static boolean isNil(@Nullable Object value) {
        return value == null || List.of().equals(value);
    }

    private static void pack(@Nullable Object value, MessagePacker out) throws IOException {
        if (value instanceof String text) {
            out.packString(text);
        } else if (value instanceof Number number) {
            packUnsigned(number.longValue(), out);
        } else if (value instanceof long[] hashes) {
            out.packArrayHeader(hashes.length);
            for (long hash : hashes) {
                packUnsigned(hash, out);
            }
        } else if (value instanceof int[] tokens) {
            out.packArrayHeader(tokens.length);
            for (int token : tokens) {
                out.packInt(token);
            }
        } else if (value instanceof List<?> list && !list.isEmpty()) {
            out.packArrayHeader(list.size());
            for (Object member : list) {
                pack(member, out);
            }
        } else if (value instanceof ExtraKey.Text text) {
            out.packString(text.value());
        } else if (value instanceof ExtraKey.Media media) {
            out.packArrayHeader(2).packString(media.id()).packInt(media.offset());
        } else if (value instanceof ExtraKey.Opaque opaque) {
            byte[] bytes = HexFormat.of().parseHex(opaque.hex());
            out.packBinaryHeader(bytes.length).writePayload(bytes);
        } else {
            out.packNil();
        }
    }

    private static void packUnsigned(long bits, MessagePacker out) throws IOException {
        if (bits >= 0) {
            out.packLong(bits);
        } else {
            out.packBigInteger(BigInteger.valueOf(bits & Long.MAX_VALUE).setBit(Long.SIZE - 1));
        }
    }
}
