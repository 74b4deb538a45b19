package io.epp.scheduling.sharing;

import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.plugins.tenant.TenantCaps;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Applies the other replicas' messages. One thread uses it, except that any may read its totals. */
public final class ReplicaInbox {
    /** A replica reports each second, and is forgotten after three missed reports. */
    public static final Duration EXPIRY = Duration.ofSeconds(3);

    private static final int BYTES_PER_COUNT = 64;
    /** Far more than a replica takes, so that their number, by which the work for a message grows, stays small. */
    private static final int BYTES_PER_REPLICA = 16 << 10;

    /** What became of a message. */
    public enum Receipt {
        PLACEMENT,
        WITHDRAWAL,
        LOAD,
        STORED,
        TENANTS,
        OWN,
        UNKNOWN_ENDPOINT,
        UNKNOWN_KIND,
        OTHER_VERSION,
        DAMAGED,
        NO_ROOM
    }

    private static final class Replica {
        final Map<Long, Integer> requests = new HashMap<>();
        long heardAt;
    }

    private final long self;
    private final Scheduler scheduler;
    private final Datastore datastore;
    private final Map<Long, Replica> replicas = new HashMap<>();
    private final Map<Long, Endpoint> byKey = new HashMap<>();
    private @Nullable PoolSnapshot pool;
    private volatile int count;
    private final long maxBytes;
    private final StoredResponses stored;
    private volatile long bytes;
    private volatile long requests;

    public ReplicaInbox(long self, Scheduler scheduler, Datastore datastore) {
        this(self, scheduler, datastore, Long.MAX_VALUE, new StoredResponses(0));
    }

    /** The same, with room for that many bytes of the others' load. */
    public ReplicaInbox(long self, Scheduler scheduler, Datastore datastore, long maxBytes, StoredResponses stored) {
        this.stored = stored;
        this.maxBytes = maxBytes;
        this.self = self;
        this.scheduler = scheduler;
        this.datastore = datastore;
    }

    /** The number of replicas heard from lately. */
    public int count() {
        return count;
    }

    /** The requests that those replicas have in flight. */
    public long requests() {
        return requests;
    }

    /** What their load counts for against the limit. */
    public long bytes() {
        return bytes;
    }

    /** Applies one message. Malformed bytes are safe to pass. */
    public Receipt receive(byte[] bytes, long now) {
        followPool();
        ByteBuffer message = ByteBuffer.wrap(bytes);
        try {
            if (message.get() != ReplicaCodec.VERSION) {
                return Receipt.OTHER_VERSION;
            }
            byte kind = message.get();
            long sender = message.getLong();
            if (sender == self) {
                return Receipt.OWN;
            }
            return switch (kind) {
                case ReplicaCodec.PLACEMENT, ReplicaCodec.WITHDRAWAL -> onPlacement(kind, message);
                case ReplicaCodec.WHOLE_LOAD, ReplicaCodec.CHANGED_LOAD ->
                    onLoad(sender, kind == ReplicaCodec.WHOLE_LOAD, message, now);
                case ReplicaCodec.STORED -> onStored(message);
                case ReplicaCodec.WHOLE_TENANTS, ReplicaCodec.CHANGED_TENANTS ->
                    onTenants(sender, kind == ReplicaCodec.WHOLE_TENANTS, message, now);
                default -> Receipt.UNKNOWN_KIND;
            };
        } catch (BufferUnderflowException cutShort) {
            return Receipt.DAMAGED;
        }
    }

    /** Forgets the load of replicas that have fallen silent. */
    public void expire(long now) {
        followPool();
        if (replicas.values().removeIf(replica -> now - replica.heardAt >= EXPIRY.toNanos())) {
            publish(byKey.keySet());
        }
    }

    private Receipt onPlacement(byte kind, ByteBuffer message) {
        Endpoint endpoint = byKey.get(message.getLong());
        Prompt.Sequence hashes = ReplicaCodec.readHashes(message);
        if (hashes == null || endpoint == null) {
            return hashes == null ? Receipt.DAMAGED : Receipt.UNKNOWN_ENDPOINT;
        }
        if (kind == ReplicaCodec.WITHDRAWAL) {
            scheduler.onFailedAtReplica(endpoint, hashes, Math.max(0, message.getInt()));
            return Receipt.WITHDRAWAL;
        }
        scheduler.onPlacedByReplica(endpoint, hashes);
        return Receipt.PLACEMENT;
    }

    private Receipt onStored(ByteBuffer message) {
        Endpoint endpoint = byKey.get(message.getLong());
        long idKey = message.getLong();
        if (endpoint == null) {
            return Receipt.UNKNOWN_ENDPOINT;
        }
        stored.put(idKey, endpoint);
        return Receipt.STORED;
    }

    private Receipt onTenants(long sender, boolean isWhole, ByteBuffer message, long now) {
        List<TenantCaps.Use> uses = ReplicaCodec.readTenants(message);
        if (uses == null) {
            return Receipt.DAMAGED;
        }
        synchronized (scheduler.lock()) {
            scheduler
                    .policy()
                    .ofKind(TenantCaps.class)
                    .forEach(caps -> caps.plugin().onNews(sender, isWhole, uses, now));
        }
        return Receipt.TENANTS;
    }

    private Receipt onLoad(long sender, boolean isWhole, ByteBuffer message, long now) {
        Map<Long, Integer> counts = ReplicaCodec.readCounts(message);
        if (counts == null) {
            return Receipt.DAMAGED;
        }
        Replica known = replicas.get(sender);
        long more = (long) counts.size() - (known != null && isWhole ? known.requests.size() : 0);
        if (bytes + more * BYTES_PER_COUNT + (known == null ? BYTES_PER_REPLICA : 0) > maxBytes) {
            return Receipt.NO_ROOM;
        }
        Replica replica = replicas.computeIfAbsent(sender, first -> new Replica());
        replica.heardAt = now;
        if (isWhole) {
            replica.requests.clear();
        }
        replica.requests.putAll(counts);
        publish(isWhole || count == 0 ? byKey.keySet() : counts.keySet());
        return Receipt.LOAD;
    }

    private void followPool() {
        PoolSnapshot latest = datastore.snapshot();
        if (!latest.equals(pool)) {
            pool = latest;
            byKey.clear();
            latest.endpoints().forEach(endpoint -> byKey.put(ReplicaCodec.keyOf(endpoint), endpoint));
            publish(byKey.keySet());
        }
    }

    private void publish(Set<Long> keys) {
        for (Long key : keys) {
            Endpoint endpoint = byKey.get(key);
            long sum = replicas.isEmpty() ? -1 : 0;
            for (Replica replica : replicas.values()) {
                sum += replica.requests.getOrDefault(key, 0);
            }
            if (endpoint != null) {
                datastore.reportPeerRequests(endpoint, (int) Math.min(sum, Integer.MAX_VALUE));
            }
        }
        count = replicas.size();
        requests = replicas.values().stream()
                .flatMap(replica -> replica.requests.values().stream())
                .mapToLong(Integer::longValue)
                .sum();
        bytes = replicas.values().stream()
                .mapToLong(replica -> BYTES_PER_REPLICA + (long) BYTES_PER_COUNT * replica.requests.size())
                .sum();
    }
}
