package io.epp.scheduling.sharing;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.dynatrace.hash4j.hashing.Hashing;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.plugins.tenant.TenantCaps;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The messages between replicas. A reader ignores trailing bytes and unknown kinds, so adding either needs no new version. */
@SuppressWarnings("ByteBufferBackingArray") // Every buffer written is allocated here, at its exact size.
final class ReplicaCodec {
    /** Must also change if prompts or endpoints come to hash differently. */
    static final byte VERSION = 1;

    static final byte PLACEMENT = 1;
    static final byte WHOLE_LOAD = 2;
    static final byte CHANGED_LOAD = 3;

    /** A placement that failed. It has a placement's fields, and then the tokens that were cached before it. */
    static final byte WITHDRAWAL = 4;

    /** An endpoint has stored a response: its key, and the key of the id. */
    static final byte STORED = 5;

    /** A count of tenants, and for each its key, its requests in flight and its tokens since the last message. */
    static final byte WHOLE_TENANTS = 6;

    static final byte CHANGED_TENANTS = 7;

    /** A million tokens. */
    static final int MAX_BLOCKS = 1 << 14;

    private static final int HEADER_BYTES = 2 + Long.BYTES;
    private static final int COUNT_BYTES = Long.BYTES + Integer.BYTES;

    private static final int USE_BYTES = COUNT_BYTES + Long.BYTES;

    private ReplicaCodec() {}

    /** Equal in every replica that sees the same process. */
    static long keyOf(Endpoint endpoint) {
        EndpointSpec spec = endpoint.spec();
        return Hashing.xxh3_64()
                .hashBytesToLong((spec.id() + " " + spec.address() + " " + spec.instance()).getBytes(UTF_8));
    }

    static byte[] placement(long sender, Endpoint endpoint, long scope, Prompt.Sequence prompt) {
        return withPrompt(PLACEMENT, sender, endpoint, scope, prompt).array();
    }

    static byte[] withdrawal(long sender, Endpoint endpoint, long scope, Prompt.Sequence prompt, int cachedTokens) {
        return withPrompt(WITHDRAWAL, sender, endpoint, scope, prompt)
                .putInt(cachedTokens)
                .array();
    }

    private static ByteBuffer withPrompt(
            byte kind, long sender, Endpoint endpoint, long scope, Prompt.Sequence prompt) {
        int blocks = Math.min(prompt.blocks(), MAX_BLOCKS);
        ByteBuffer message = begin(
                        kind, sender, COUNT_BYTES + blocks * Long.BYTES + (kind == WITHDRAWAL ? Integer.BYTES : 0))
                .putLong(keyOf(endpoint))
                .putInt(blocks);
        for (int block = 0; block < blocks; block++) {
            message.putLong(scope ^ prompt.hash(block));
        }
        return message;
    }

    static byte[] load(byte kind, long sender, Collection<Endpoint> endpoints) {
        ByteBuffer message = begin(kind, sender, Integer.BYTES + endpoints.size() * COUNT_BYTES)
                .putInt(endpoints.size());
        endpoints.forEach(endpoint -> message.putLong(keyOf(endpoint)).putInt(endpoint.inFlight()));
        return message.array();
    }

    static byte[] stored(long sender, Endpoint endpoint, long idKey) {
        return begin(STORED, sender, 2 * Long.BYTES)
                .putLong(keyOf(endpoint))
                .putLong(idKey)
                .array();
    }

    static byte[] tenants(byte kind, long sender, List<TenantCaps.Use> uses) {
        ByteBuffer message =
                begin(kind, sender, Integer.BYTES + uses.size() * USE_BYTES).putInt(uses.size());
        uses.forEach(use -> message.putLong(use.tenant()).putInt(use.requests()).putLong(use.tokens()));
        return message.array();
    }

    /** Null unless they are whole. */
    static @Nullable List<TenantCaps.Use> readTenants(ByteBuffer message) {
        int size = message.getInt();
        return size < 0 || size > Math.min(TenantCaps.MAX_SHARED, message.remaining() / USE_BYTES)
                ? null
                : Stream.generate(() -> new TenantCaps.Use(message.getLong(), message.getInt(), message.getLong()))
                        .limit(size)
                        .toList();
    }

    /** Null unless there are as many hashes as it says, and at least one. */
    static Prompt.@Nullable Sequence readHashes(ByteBuffer message) {
        int blocks = message.getInt();
        if (blocks < 1 || blocks > Math.min(MAX_BLOCKS, message.remaining() / Long.BYTES)) {
            return null;
        }
        long[] hashes = new long[blocks];
        Arrays.setAll(hashes, block -> message.getLong());
        return Prompt.ofHashes(hashes, blocks * Prompt.BLOCK_TOKENS).sequences().get(0);
    }

    /** By endpoint key. Null unless they are whole and none is negative. */
    static @Nullable Map<Long, Integer> readCounts(ByteBuffer message) {
        int size = message.getInt();
        if (size < 0 || size > message.remaining() / COUNT_BYTES) {
            return null;
        }
        Map<Long, Integer> counts = new HashMap<>();
        for (int i = 0; i < size; i++) {
            counts.put(message.getLong(), message.getInt());
        }
        return counts.values().stream().anyMatch(count -> count < 0) ? null : counts;
    }

    private static ByteBuffer begin(byte kind, long sender, int moreBytes) {
        return ByteBuffer.allocate(HEADER_BYTES + moreBytes)
                .put(VERSION)
                .put(kind)
                .putLong(sender);
    }
}
