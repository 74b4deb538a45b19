package io.epp.bench;

import io.epp.kvevents.KvEvent;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import org.msgpack.core.MessageBufferPacker;
import org.msgpack.core.MessagePack;

/** A removal and a store as vLLM's map events. The bytes are patched in place, so that encoding is not measured. */
final class EncodedBatch {
    private final KvEvent.Removed removal;
    private final KvEvent.Stored store;
    private final ByteBuffer payload;
    private final int removedAt;
    private final int storedAt;
    private final int firstTokenAt;

    EncodedBatch(KvEvent.Removed removal, KvEvent.Stored store) {
        this.removal = removal;
        this.store = store;
        try (MessageBufferPacker out = MessagePack.newDefaultBufferPacker()) {
            out.packArrayHeader(3).packDouble(0).packArrayHeader(2);
            removedAt = begin(out, "BlockRemoved", removal.hashes().length, 0);
            storedAt = begin(out, "BlockStored", store.hashes().length, 7);
            out.packString("parent_block_hash").packNil();
            out.packString("block_size").packInt(store.blockSize());
            out.packString("lora_id").packNil().packString("lora_name").packNil();
            out.packString("kv_cache_spec_kind").packString("full_attention");
            out.packString("extra_keys").packArrayHeader(store.hashes().length);
            for (int i = 0; i < store.hashes().length; i++) {
                out.packNil();
            }
            out.packString("token_ids").packArrayHeader(store.tokens().length);
            firstTokenAt = (int) out.getTotalWrittenBytes();
            for (int i = 0; i < store.tokens().length; i++) {
                out.packInt(i == 0 ? Integer.MAX_VALUE : store.tokens()[i]);
            }
            out.packInt(0);
            payload = ByteBuffer.wrap(out.toByteArray());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** With the events' present hashes and first token. Each value follows its one byte of type. */
    byte[] refreshed() {
        patch(removedAt, removal.hashes());
        patch(storedAt, store.hashes());
        return payload.putInt(firstTokenAt + 1, store.tokens()[0]).array();
    }

    private void patch(int at, long[] hashes) {
        for (int i = 0; i < hashes.length; i++) {
            payload.putLong(at + i * (1 + Long.BYTES) + 1, hashes[i]);
        }
    }

    /** Writes the fields that both events have, and returns where the hashes are. */
    private static int begin(MessageBufferPacker out, String type, int hashes, int moreFields) throws IOException {
        out.packMapHeader(4 + moreFields).packString("type").packString(type);
        out.packString("medium").packString("GPU").packString("group_idx").packInt(0);
        out.packString("block_hashes").packArrayHeader(hashes);
        int at = (int) out.getTotalWrittenBytes();
        for (int i = 0; i < hashes; i++) {
            out.packLong(Long.MAX_VALUE);
        }
        return at;
    }
}
