package io.epp.scheduling.plugins.prefix;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.EndpointState;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.plugins.support.Require;
import io.epp.scheduling.plugins.support.Scores;
import java.util.LinkedHashSet;
import java.util.Objects;
import java.util.Set;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** Remembers the media that each endpoint was sent most recently, and so may have the embeddings of. */
public final class MediaCache implements LeaseObserver {
    private static final String NAME = "mm-embeddings-cache-producer";
    private static final int MEGABYTES_PER_MEDIUM = 2;
    private static final int BYTES_PER_ENTRY = 64;

    public static final PluginType<Parameters> PRODUCER = new PluginType<>(NAME, Parameters.class, MediaCache::new);
    public static final PluginType<Scoring> SCORER = new PluginType<>(
            "mm-embeddings-cache-scorer",
            Scoring.class,
            (scoring, context) -> Scores.each(context.require(
                    Objects.requireNonNullElseGet(
                            scoring.producerName(), () -> context.firstOf(NAME).orElse(NAME)),
                    MediaCache.class)::shareHeld));

    /** The two sizes are one setting, under its present and its first name. */
    record Parameters(
            @Default("4096") int cacheSizeInMBPerServer,
            @Nullable Integer cacheSizeInMB) {
        Parameters {
            Require.atLeast(
                    "the cache's size",
                    Objects.requireNonNullElse(cacheSizeInMB, cacheSizeInMBPerServer),
                    MEGABYTES_PER_MEDIUM);
        }
    }

    record Scoring(@Nullable String producerName) {}

    private final int capacity;
    private final EndpointState<Set<Long>> oldestFirst;
    private final LongSupplier maxBytes;

    private MediaCache(Parameters parameters, PluginContext context) {
        capacity = Objects.requireNonNullElse(parameters.cacheSizeInMB(), parameters.cacheSizeInMBPerServer())
                / MEGABYTES_PER_MEDIUM;
        oldestFirst = context.keep("media", EndpointState::new);
        maxBytes = context.claimIndexBytes();
    }

    private double shareHeld(Cycle cycle, Endpoint endpoint) {
        Set<Long> held = oldestFirst.get(endpoint);
        return held == null
                ? 0
                : cycle.request()
                        .prompt()
                        .media()
                        .mapToDouble(hash -> held.contains(hash) ? 1 : 0)
                        .average()
                        .orElse(0);
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        Set<Long> held = oldestFirst.getOrCreate(endpoint, LinkedHashSet::new);
        cycle.request().prompt().media().forEach(hash -> {
            held.remove(hash);
            held.add(hash);
        });
        long room = Math.min(
                capacity,
                maxBytes.getAsLong()
                        / BYTES_PER_ENTRY
                        / Math.max(1, cycle.pool().endpoints().size()));
        while (held.size() > room) {
            held.remove(held.iterator().next());
        }
    }
}
