package io.epp.scheduling.config;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What one config's plugins hand on to the next config's. */
public final class KeptState {
    private final Map<Object, List<Object>> inherited;
    private final Map<Object, List<Object>> held = new HashMap<>();

    /** Shared by all generations, because a kept index goes on asking the supplier that it was made with. */
    private final AtomicInteger indexesInUse;

    private int indexes;

    KeptState(@Nullable KeptState previous) {
        inherited = previous == null ? new HashMap<>() : new HashMap<>(previous.held);
        indexesInUse = previous == null ? new AtomicInteger(1) : previous.indexesInUse;
    }

    /** The nth plugin to ask under a key gets the value of the previous config's nth, whatever the plugins' names. */
    @SuppressWarnings("unchecked")
    <T> T keep(Object key, Supplier<T> fresh) {
        List<Object> earlier = inherited.getOrDefault(key, List.of());
        List<Object> mine = held.computeIfAbsent(key, first -> new ArrayList<>());
        T value = mine.size() < earlier.size() ? (T) earlier.get(mine.size()) : fresh.get();
        mine.add(value);
        return value;
    }

    LongSupplier claimShareOf(long bytes) {
        indexes++;
        AtomicInteger shares = indexesInUse;
        return () -> bytes / shares.get();
    }

    /** Call once a reloaded config is in use. */
    public void takeOver() {
        indexesInUse.set(Math.max(1, indexes));
        inherited.clear();
    }
}
