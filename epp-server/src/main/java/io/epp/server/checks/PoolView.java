package io.epp.server.checks;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.kubernetes.KubernetesDiscovery;
import io.epp.datastore.kubernetes.Permission;
import io.epp.datastore.scrape.Scraper;
import io.epp.scheduling.Policy;
import io.epp.server.kvevents.EventSources;
import io.epp.server.metrics.KvMetrics;
import io.epp.server.models.ModelPoller;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Where the checks read from. The suppliers follow the config as it is reloaded. */
public record PoolView(
        Datastore datastore,
        Clock clock,
        Supplier<Policy> policy,
        Supplier<Scraper> scraper,
        ModelPoller models,
        Supplier<KvMetrics.@Nullable Watched> precise,
        Supplier<@Nullable EventSources> eventSources,
        @Nullable Cluster cluster,
        @Nullable Supplier<@Nullable String> storeProblem) {
    /** A pool on Kubernetes, the rights that the flags call for, and those of which priorities need one. */
    public record Cluster(
            KubernetesClient client,
            KubernetesDiscovery discovery,
            List<Permission> rights,
            List<Permission> anyOfForRules) {}

    List<Endpoint> endpoints() {
        return datastore.snapshot().endpoints();
    }

    boolean uses(String typePattern) {
        return policy.get().plugins().stream().anyMatch(plugin -> plugin.type().matches(typePattern));
    }
}
