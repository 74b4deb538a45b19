package io.epp.datastore.kubernetes;

import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.ObjectMeta;
import io.fabric8.kubernetes.client.informers.cache.ItemStore;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * An informer's store that keeps, of each object in one namespace, only what a reader makes of it. The informer gets
 * back shells with just a name, which is all that it needs to drop what a new list lacks.
 */
final class ReducedStore<R extends HasMetadata, V> implements ItemStore<R> {
    private record Reading<V>(Optional<V> value, Optional<String> problem) {}

    private final Map<String, Reading<V>> readings = new ConcurrentHashMap<>();
    private final AtomicBoolean changed = new AtomicBoolean(true);
    private final Supplier<R> blank;
    private final Function<R, Optional<V>> reader;
    private final Runnable onChange;

    /** The reader gives nothing for an object of no interest, and throws for one that it cannot understand. */
    ReducedStore(Supplier<R> blank, Function<R, Optional<V>> reader, Runnable onChange) {
        this.blank = blank;
        this.reader = reader;
        this.onChange = onChange;
    }

    /** Whether anything that is kept has changed since the last call. True the first time. */
    boolean takeChanged() {
        return changed.getAndSet(false);
    }

    Map<String, V> valuesByName() {
        return collect(Reading::value);
    }

    Map<String, String> problemsByName() {
        return collect(Reading::problem);
    }

    @Override
    public String getKey(R object) {
        return object.getMetadata().getName();
    }

    @Override
    public @Nullable R put(String name, R object) {
        Reading<V> reading = read(object);
        Reading<V> previous = readings.put(name, reading);
        if (!reading.equals(previous)) {
            announceChange();
        }
        return previous == null ? null : shell(name);
    }

    @Override
    public @Nullable R remove(String name) {
        if (readings.remove(name) == null) {
            return null;
        }
        announceChange();
        return shell(name);
    }

    @Override
    public @Nullable R get(String name) {
        return readings.containsKey(name) ? shell(name) : null;
    }

    @Override
    public Stream<String> keySet() {
        return readings.keySet().stream();
    }

    @Override
    public Stream<R> values() {
        return keySet().map(this::shell);
    }

    @Override
    public int size() {
        return readings.size();
    }

    @Override
    public boolean isFullState() {
        return false;
    }

    private Reading<V> read(R object) {
        try {
            return new Reading<>(reader.apply(object), Optional.empty());
        } catch (RuntimeException e) {
            return new Reading<>(Optional.empty(), Optional.of(String.valueOf(e.getMessage())));
        }
    }

    private <T> Map<String, T> collect(Function<Reading<V>, Optional<T>> part) {
        Map<String, T> parts = new HashMap<>();
        readings.forEach((name, reading) -> part.apply(reading).ifPresent(value -> parts.put(name, value)));
        return parts;
    }

    private void announceChange() {
        if (!changed.getAndSet(true)) {
            onChange.run();
        }
    }

    private R shell(String name) {
        var metadata = new ObjectMeta();
        metadata.setName(name);
        R shell = blank.get();
        shell.setMetadata(metadata);
        return shell;
    }
}
