package io.epp.datastore.kubernetes;

import io.epp.datastore.Clock;
import io.epp.datastore.kubernetes.ResourceCache.Need;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.dsl.Informable;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Opens the caches of one namespace and reports their problems together, so that an outage is one warning. Used by one thread. */
final class ResourceCaches implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ResourceCaches.class);

    private final KubernetesClient client;
    private final String namespace;
    private final Clock clock;
    private final Runnable onChange;
    private final List<ResourceCache<?>> open = new ArrayList<>();
    private boolean everAnswered;
    private boolean inOutage;

    /** {@code onChange} is called, on any thread, when a cache should be polled. */
    ResourceCaches(KubernetesClient client, String namespace, Clock clock, Runnable onChange) {
        this.client = client;
        this.namespace = namespace;
        this.clock = clock;
        this.onChange = onChange;
    }

    ResourceCache<PodState> pods(String selector) {
        return open(
                "pods",
                Need.REQUIRED,
                () -> client.pods().inNamespace(namespace).withLabelSelector(selector),
                Pod::new,
                pod -> Optional.of(PodState.of(pod)));
    }

    ResourceCache<PoolSpec> pool(PoolSource.Pool pool) {
        var kind = new Kind(pool.group(), "InferencePool");
        return open(
                kind.toString(),
                Need.REQUIRED,
                () -> client.genericKubernetesResources(kind.definition())
                        .inNamespace(namespace)
                        .withField("metadata.name", pool.name()),
                GenericKubernetesResource::new,
                object -> PoolSpec.read(pool.group(), object));
    }

    <V> ResourceCache<V> pools(PoolSource.Fleet fleet, Function<GenericKubernetesResource, Optional<V>> reader) {
        var kind = new Kind(fleet.group(), "InferencePool");
        return open(
                kind.toString(),
                Need.REQUIRED,
                () -> client.genericKubernetesResources(kind.definition())
                        .inNamespace(namespace)
                        .withLabelSelector(fleet.selector()),
                GenericKubernetesResource::new,
                reader);
    }

    <V> ResourceCache<V> optional(Kind kind, Function<GenericKubernetesResource, Optional<V>> reader) {
        return open(
                kind.toString(),
                Need.OPTIONAL,
                () -> client.genericKubernetesResources(kind.definition()).inNamespace(namespace),
                GenericKubernetesResource::new,
                reader);
    }

    void discard(ResourceCache<?> cache) {
        cache.close();
        open.remove(cache);
    }

    /** Tells whether the API is being followed, and logs the start and the end of an outage. */
    boolean checkConnection() {
        Optional<String> outage = open.stream()
                .map(ResourceCache::outage)
                .filter(Objects::nonNull)
                .findFirst();
        if (outage.isPresent() && !inOutage) {
            LOG.warn("the Kubernetes API is unavailable, so endpoints and rules stay as they are; {}", outage.get());
        } else if (outage.isEmpty() && inOutage) {
            LOG.info("the Kubernetes API is available again");
        }
        inOutage = outage.isPresent();
        everAnswered |= open.stream().anyMatch(ResourceCache::isListed);
        return everAnswered && !inOutage && problem() == null;
    }

    @Nullable
    String problem() {
        return open.stream()
                .flatMap(cache -> Stream.of(cache.refusal(), cache.outage()))
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    private <R extends HasMetadata, V> ResourceCache<V> open(
            String kind,
            Need need,
            Supplier<Informable<R>> objects,
            Supplier<R> blank,
            Function<R, Optional<V>> reader) {
        ResourceCache<V> cache = new ResourceCache<>(
                kind,
                need,
                now -> new InformerRun<>(objects.get(), new ReducedStore<>(blank, reader, onChange), onChange, now),
                clock.nanos());
        open.add(cache);
        onChange.run();
        return cache;
    }

    @Override
    public void close() {
        open.forEach(ResourceCache::close);
    }
}
