package io.epp.server.pool;

import com.google.common.base.Ascii;
import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.support.Tally;
import io.epp.datastore.support.Throttle;
import io.epp.scheduling.sharing.StoredResponses;
import io.epp.server.request.PoolChooser;
import io.epp.server.request.PoolServices;
import io.epp.server.request.Rejection;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Chooses among many pools by a request's model. One thread updates it, and any may choose. */
final class ModelDirectory implements PoolChooser {
    private static final Logger LOG = LoggerFactory.getLogger(ModelDirectory.class);
    private static final int MAX_SHOWN_CHARS = 200;

    /** The names are the last that the pool's engines listed, so that a pool which has scaled to zero is still found. */
    private record Entry(Pool pool, Set<String> lastNames) {
        boolean hasEndpoints() {
            return !pool.view().datastore().snapshot().endpoints().isEmpty();
        }

        boolean lists(String model) {
            return pool.view().models().catalog().lists(model);
        }

        boolean holds(Address address) {
            return pool.view().datastore().snapshot().endpoints().stream()
                    .anyMatch(endpoint -> endpoint.address().equals(address));
        }

        boolean awaitsLists() {
            return pool.view().models().catalog().names().isEmpty()
                    && pool.view().datastore().snapshot().endpoints().stream()
                            .anyMatch(pool.view().models()::isAwaited);
        }
    }

    /** Why a request found no pool. */
    enum Miss {
        UNKNOWN_MODEL,
        NO_MODEL,
        NOT_READY
    }

    final Tally<Miss> misses = new Tally<>(Miss.class);

    private final Throttle warnings;
    private final StoredResponses stored;
    private volatile List<Entry> entries = List.of();

    ModelDirectory(StoredResponses stored, Clock clock) {
        warnings = new Throttle(clock, Duration.ofMinutes(5));
        this.stored = stored;
    }

    void update(List<Pool> oldestFirst) {
        Map<Pool, Set<String>> before = entries.stream().collect(Collectors.toMap(Entry::pool, Entry::lastNames));
        entries = oldestFirst.stream()
                .map(pool -> {
                    Set<String> names = pool.view().models().catalog().names();
                    return new Entry(pool, names.isEmpty() ? before.getOrDefault(pool, names) : names);
                })
                .toList();
    }

    @Override
    public @Nullable PoolServices only() {
        return null;
    }

    @Override
    public PoolServices choose(String model, String storedId) throws Rejection {
        return choose(entries, entries.size() == 1, model, storedId);
    }

    /** The same among some of the pools. */
    PoolServices choose(List<Pool> among, String model, String storedId) throws Rejection {
        return choose(
                entries.stream().filter(entry -> among.contains(entry.pool())).toList(), false, model, storedId);
    }

    @Override
    public List<String> models() {
        return entries.stream()
                .flatMap(entry -> entry.lastNames().stream())
                .filter(name -> !name.isEmpty())
                .distinct()
                .sorted()
                .toList();
    }

    private PoolServices choose(List<Entry> pools, boolean isAlone, String model, String storedId) throws Rejection {
        // SGLang names an adapter as base:adapter.
        String base = model.substring(0, Math.max(0, model.indexOf(':')));
        Address home = stored.homeOf(storedId);
        List<Predicate<Entry>> tests = List.of(
                entry -> home != null && entry.holds(home),
                entry -> model.isEmpty() ? isAlone : entry.hasEndpoints() && entry.lists(model),
                entry -> entry.pool().connection().rules().names(model)
                        || entry.pool().name().equals(model),
                entry -> !model.isEmpty() && entry.lastNames().contains(model),
                entry -> !base.isEmpty() && entry.lastNames().contains(base));
        for (Predicate<Entry> test : tests) {
            for (Entry entry : pools) {
                if (test.test(entry)) {
                    return entry.pool().services();
                }
            }
        }
        throw notFound(pools, model, storedId);
    }

    private Rejection notFound(List<Entry> pools, String model, String storedId) {
        if (pools.isEmpty()) {
            return refusal(Miss.NOT_READY, "no running pool is served on this port of the endpoint picker");
        }
        if (model.isEmpty()) {
            return refusal(
                    Miss.NO_MODEL,
                    storedId.isEmpty()
                            ? "the request names no model, so no pool can be chosen"
                            : "no pool is known to hold that response");
        }
        return pools.stream().anyMatch(Entry::awaitsLists)
                ? refusal(Miss.NOT_READY, "the pools' models are not all known yet; try again shortly")
                : refusal(
                        Miss.UNKNOWN_MODEL, "no pool lists the model " + Ascii.truncate(model, MAX_SHOWN_CHARS, "..."));
    }

    private Rejection refusal(Miss miss, String message) {
        misses.add(miss);
        if (warnings.allows(miss.name())) {
            LOG.warn("a request is refused: {}", message);
        }
        return new Rejection(
                miss == Miss.NOT_READY ? Rejection.Reason.NO_ENDPOINTS : Rejection.Reason.UNKNOWN_MODEL, message);
    }
}
