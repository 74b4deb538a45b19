package io.epp.server.checks;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.scrape.Scraper;
import io.epp.scheduling.Policy;
import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.Trait;
import io.epp.scheduling.plugins.latency.Speed;
import io.epp.server.kvevents.EventSources;
import io.epp.server.metrics.KvMetrics;
import io.epp.server.models.ModelPoller;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A read-only view of a pool, for the checks and the status routes. The suppliers follow the config as it is reloaded. */
public record PoolView(
        Datastore datastore,
        Clock clock,
        Supplier<Policy> policy,
        Supplier<Map<Endpoint, Speed>> speeds,
        Supplier<Scraper> scraper,
        ModelPoller models,
        Supplier<KvMetrics.@Nullable Watched> precise,
        Supplier<@Nullable EventSources> eventSources,
        @Nullable Cluster cluster,
        @Nullable Supplier<@Nullable String> storeProblem) {
    /**
     * The Kubernetes side of a pool.
     *
     * @param selection what the pool selects, in words; null until that is known
     */
    public record Cluster(ClusterChecks checks, Supplier<@Nullable String> selection) {}

    List<Endpoint> endpoints() {
        return datastore.snapshot().endpoints();
    }

    /** Whether any plugin in use declares that trait. */
    boolean uses(Trait trait) {
        return policy.get().traits().contains(trait);
    }

    boolean uses(Class<? extends Plugin> kind) {
        return !policy.get().ofKind(kind).isEmpty();
    }
}
