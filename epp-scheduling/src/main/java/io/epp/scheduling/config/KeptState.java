package io.epp.scheduling.config;

import io.epp.kvevents.approximate.ApproximateIndex;
import io.epp.kvevents.precise.PreciseIndex;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What one config's plugins hand on to the next config's. A value that a config does not claim stays idle for a while, in
 * case that config was a mistake. An idle index still takes its share of the memory. For one thread at a time.
 */
public final class KeptState {
    /** How long state waits for a config to claim it again. */
    public static final Duration GRACE = Duration.ofMinutes(10);

    /** Without a bound, a run of edits would leave the indexes in use ever smaller shares. */
    private static final int MAX_IDLE_SHARES = 4;

    private record Claimed(Object key, Object value, Object plugin) {}

    /** @param shares how many shares of the indexes' memory go with the value */
    private record Kept(Object key, Object value, int shares) {}

    private record Idle(Kept kept, long since) {}

    private final LongSupplier indexBytes;

    /** Shared by all generations, because a kept index goes on asking the supplier that it was made with. */
    private final AtomicInteger allShares;

    private final List<Claimed> claimed = new ArrayList<>();
    private final Map<Object, Integer> sharesByPlugin = new HashMap<>();

    /** What the previous config uses, and no plugin of this one has claimed yet. */
    private final List<Kept> inherited;

    /** The newest come first. */
    private final List<Idle> idle;

    KeptState(LongSupplier indexBytes, @Nullable KeptState previous) {
        this.indexBytes = indexBytes;
        inherited = previous == null ? new ArrayList<>() : previous.inUse();
        idle = previous == null ? new ArrayList<>() : new ArrayList<>(previous.idle);
        allShares = previous == null ? new AtomicInteger(1) : previous.allShares;
    }

    /** The nth plugin to ask under a key gets the value of the previous config's nth, whatever the plugins' names. */
    @SuppressWarnings("unchecked")
    <T> T keep(Object plugin, Object key, Supplier<T> fresh) {
        Kept earlier = take(key);
        T value = earlier == null ? fresh.get() : (T) earlier.value();
        claimed.add(new Claimed(key, value, plugin));
        return value;
    }

    LongSupplier claimShare(Object plugin) {
        sharesByPlugin.merge(plugin, 1, Integer::sum);
        // The supplier must not hold this object, or a kept index would hold all that its first config had.
        AtomicInteger shares = allShares;
        LongSupplier bytes = indexBytes;
        return () -> bytes.getAsLong() / shares.get();
    }

    /** Call once a reloaded config is in use, with the time in nanoseconds. */
    public void takeOver(long now) {
        idle.addAll(0, inherited.stream().map(kept -> new Idle(kept, now)).toList());
        inherited.clear();
        for (int i = idle.size() - 1; idleShares() > MAX_IDLE_SHARES; i--) {
            if (idle.get(i).kept().shares() > 0) {
                idle.remove(i);
            }
        }
        int shares = shares();
        if (shares > allShares.get()) {
            idle.removeIf(one -> !fits(one.kept(), indexBytes.getAsLong() / shares));
        }
        allShares.set(shares());
    }

    /** Lets go of what has been idle for the {@link #GRACE} period, and gives its memory to the indexes in use. */
    public void expire(long now) {
        if (idle.removeIf(one -> now - one.since() >= GRACE.toNanos())) {
            allShares.set(shares());
        }
    }

    /** Whether an idle value keeps within a smaller share. The precise index is still fed, and so evicts by itself. */
    private static boolean fits(Kept kept, long shareBytes) {
        return kept.shares() == 0
                || kept.value() instanceof PreciseIndex
                || (kept.value() instanceof ApproximateIndex index && index.bytes() <= shareBytes);
    }

    private @Nullable Kept take(Object key) {
        for (int i = 0; i < inherited.size(); i++) {
            if (inherited.get(i).key().equals(key)) {
                return inherited.remove(i);
            }
        }
        for (int i = 0; i < idle.size(); i++) {
            if (idle.get(i).kept().key().equals(key)) {
                return idle.remove(i).kept();
            }
        }
        return null;
    }

    /** A plugin's shares go with the first value that it keeps. */
    private List<Kept> inUse() {
        Map<Object, Integer> unassigned = new HashMap<>(sharesByPlugin);
        List<Kept> values = new ArrayList<>();
        for (Claimed one : claimed) {
            Integer shares = unassigned.remove(one.plugin());
            values.add(new Kept(one.key(), one.value(), shares == null ? 0 : shares));
        }
        return values;
    }

    private int shares() {
        int inUse = sharesByPlugin.values().stream().mapToInt(Integer::intValue).sum();
        return Math.max(1, inUse + idleShares());
    }

    private int idleShares() {
        return idle.stream().mapToInt(one -> one.kept().shares()).sum();
    }
}
