package io.epp.scheduling.sharing;

import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.scheduling.Named;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.plugins.tenant.TenantCaps;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Gathers the placements and counts that this replica sends to the others. The request path only notes it; one other thread takes and encodes it. */
public final class ReplicaOutbox implements LeaseObserver {
    private static final long MAX_WAITING_BYTES = 8 << 20;
    private static final int MAX_WAITING_STORED = 1024;

    /** A short prompt counts as this much, for the objects that carry it to the store. */
    private static final int LEAST_BYTES = 512;

    /** A placement, or with {@code cachedTokens} its withdrawal. */
    private record Placed(
            Endpoint endpoint,
            long scope,
            Prompt.Sequence prompt,
            @Nullable Integer cachedTokens) {
        byte[] encode(long sender) {
            return cachedTokens == null
                    ? ReplicaCodec.placement(sender, endpoint, scope, prompt)
                    : ReplicaCodec.withdrawal(sender, endpoint, scope, prompt, cachedTokens);
        }
    }

    private final long sender;
    private final Datastore datastore;
    private final Runnable wake;
    private final Queue<Placed> placements = new ArrayDeque<>();
    private final Queue<byte[]> stored = new ArrayDeque<>();
    private Set<Endpoint> changed = new HashSet<>();
    private final long maxBytes;
    private long waitingBytes;
    private long dropped;

    /** {@code wake} runs under the scheduler's lock, when there is something to take after there was nothing. */
    public ReplicaOutbox(long sender, Datastore datastore, Runnable wake) {
        this(sender, datastore, wake, MAX_WAITING_BYTES);
    }

    /** The same, with room for at most that many bytes of placements. */
    public ReplicaOutbox(long sender, Datastore datastore, Runnable wake, long maxBytes) {
        this.maxBytes = Math.min(maxBytes, MAX_WAITING_BYTES);
        this.sender = sender;
        this.datastore = datastore;
        this.wake = wake;
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        add(cycle, endpoint, null);
    }

    @Override
    public void onFailed(Cycle cycle, Endpoint endpoint, int cachedTokens) {
        add(cycle, endpoint, cachedTokens);
    }

    private synchronized void add(Cycle cycle, Endpoint endpoint, @Nullable Integer cachedTokens) {
        for (Prompt.Sequence prompt : cycle.request().prompt().sequences()) {
            if (prompt.tokens() >= Prompt.MIN_USEFUL_TOKENS) {
                placements.add(new Placed(endpoint, cycle.request().cacheScope(), prompt, cachedTokens));
                waitingBytes += bytesOf(prompt);
            }
        }
        while (waitingBytes > maxBytes) {
            waitingBytes -= bytesOf(placements.remove().prompt());
            dropped++;
        }
        onEnd(cycle, endpoint);
    }

    @Override
    public synchronized void onEnd(Cycle cycle, Endpoint endpoint) {
        if (changed.add(endpoint) && changed.size() == 1) {
            wake.run();
        }
    }

    /** That endpoint has stored the response whose id has that key. */
    public synchronized void onStored(long idKey, Endpoint endpoint) {
        if (stored.size() == MAX_WAITING_STORED) {
            stored.remove();
            dropped++;
        }
        stored.add(ReplicaCodec.stored(sender, endpoint, idKey));
        wake.run();
    }

    /** What the tenants with caps have used; null if there is nothing to say. It takes the scheduler's lock. */
    public byte @Nullable [] takeTenants(Scheduler scheduler, boolean whole) {
        for (Named<TenantCaps> caps : scheduler.policy().ofKind(TenantCaps.class)) {
            synchronized (scheduler.lock()) {
                List<TenantCaps.Use> uses = caps.plugin().takeNews(whole);
                if (whole || !uses.isEmpty()) {
                    return ReplicaCodec.tenants(
                            whole ? ReplicaCodec.WHOLE_TENANTS : ReplicaCodec.CHANGED_TENANTS, sender, uses);
                }
            }
        }
        return null;
    }

    /** One message for each stored response and for each prompt, oldest first. */
    public List<byte[]> takePlacements() {
        List<byte[]> messages;
        List<Placed> taken;
        synchronized (this) {
            messages = new ArrayList<>(stored);
            stored.clear();
            taken = List.copyOf(placements);
            placements.clear();
            waitingBytes = 0;
        }
        taken.forEach(placed -> messages.add(placed.encode(sender)));
        return messages;
    }

    /**
     * Counts, not differences, so that a lost message does no lasting harm.
     *
     * @param whole for every endpoint that has requests; else for those that changed, and null if none has
     */
    public byte @Nullable [] takeLoad(boolean whole) {
        Set<Endpoint> taken;
        synchronized (this) {
            taken = changed;
            changed = new HashSet<>();
        }
        if (whole) {
            return ReplicaCodec.load(
                    ReplicaCodec.WHOLE_LOAD,
                    sender,
                    datastore.snapshot().endpoints().stream()
                            .filter(endpoint -> endpoint.inFlight() > 0)
                            .toList());
        }
        return taken.isEmpty() ? null : ReplicaCodec.load(ReplicaCodec.CHANGED_LOAD, sender, taken);
    }

    /** Placements that were pushed out before they were taken. */
    public synchronized long dropped() {
        return dropped;
    }

    public synchronized long waitingBytes() {
        return waitingBytes;
    }

    private static long bytesOf(Prompt.Sequence prompt) {
        return Math.max(LEAST_BYTES, (long) Long.BYTES * prompt.blocks());
    }
}
