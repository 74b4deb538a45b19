package io.epp.datastore.kubernetes;

import io.epp.datastore.fleet.NamedPool;
import io.epp.datastore.kubernetes.RuleReader.ForPool;
import io.epp.datastore.rules.InferenceModel;
import io.epp.datastore.rules.ModelRewrite;
import io.epp.datastore.rules.ModelRules;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Follows the objectives, rewrites and models of some pools, whether or not those exist. Used by one thread. */
final class RuleTracker {
    private static final Logger LOG = LoggerFactory.getLogger(RuleTracker.class);
    private static final String OBJECTIVE = "InferenceObjective";
    private static final String REWRITE = "InferenceModelRewrite";

    /** A pool's rules, and the labels that it had when they were chosen. */
    private record Labelled(Map<String, String> labels, ModelRules rules) {}

    private final ResourceCache<ForPool<Integer>> objectives;
    /** These count only where v1alpha2 is not served. The CRD converts nothing, so an old object that is read as v1 loses its poolRef. */
    private final ResourceCache<ForPool<Integer>> v1Objectives;

    private final ResourceCache<ForPool<Integer>> olderObjectives;
    private final ResourceCache<ForPool<ModelRewrite>> rewrites;
    private final ResourceCache<ForPool<ModelRewrite>> olderRewrites;
    private final ResourceCache<ForPool<InferenceModel>> models;
    private final List<ResourceCache<?>> all;
    private final Set<String> warned = new HashSet<>();
    private final Map<String, Labelled> byPool = new HashMap<>();

    RuleTracker(RuleReader reader, ResourceCaches caches) {
        objectives = caches.optional(new Kind(Kind.LLM_D_GROUP, OBJECTIVE), reader::objectivePriority);
        v1Objectives = caches.optional(new Kind(Kind.LLM_D_GROUP, OBJECTIVE, "v1"), reader::objectivePriority);
        olderObjectives = caches.optional(new Kind(Kind.EXPERIMENTAL_GROUP, OBJECTIVE), reader::objectivePriority);
        rewrites = caches.optional(new Kind(Kind.LLM_D_GROUP, REWRITE), reader::rewrite);
        olderRewrites = caches.optional(new Kind(Kind.EXPERIMENTAL_GROUP, REWRITE), reader::rewrite);
        models = caches.optional(new Kind(Kind.EXPERIMENTAL_GROUP, "InferenceModel"), reader::model);
        all = List.of(objectives, v1Objectives, olderObjectives, rewrites, olderRewrites, models);
    }

    void poll(long now) {
        for (ResourceCache<?> cache : all) {
            if (cache.poll(now)) {
                byPool.clear();
            }
        }
    }

    boolean isAnswered() {
        return all.stream().allMatch(ResourceCache::isAnswered);
    }

    /** The rules that are now in force for the pool with that name and those labels. */
    ModelRules rulesOf(String pool, Map<String, String> labels) {
        Labelled known = byPool.get(pool);
        if (known == null || !known.labels().equals(labels)) {
            known = new Labelled(
                    labels,
                    new ModelRules(
                            only(
                                    pool,
                                    labels,
                                    inForce(
                                            OBJECTIVE,
                                            objectives.isListed() ? objectives : v1Objectives,
                                            olderObjectives)),
                            only(pool, labels, inForce(REWRITE, rewrites, olderRewrites))
                                    .values(),
                            only(pool, labels, models.objects()).values()));
            byPool.put(pool, known);
        }
        return known.rules();
    }

    /** Forgets the pools that are gone. */
    void retain(List<NamedPool> pools) {
        byPool.keySet().retainAll(pools.stream().map(NamedPool::name).collect(Collectors.toSet()));
    }

    private static <V> Map<String, V> only(String pool, Map<String, String> labels, Map<String, ForPool<V>> objects) {
        return objects.entrySet().stream()
                .filter(object -> object.getValue().isFor(pool, labels))
                .collect(Collectors.toMap(
                        Map.Entry::getKey, object -> object.getValue().rule()));
    }

    private <V> Map<String, ForPool<V>> inForce(
            String kind, ResourceCache<ForPool<V>> newer, ResourceCache<ForPool<V>> older) {
        if (!newer.isListed()) {
            return older.objects();
        }
        if (!older.objects().isEmpty()) {
            warnOnce("the %s objects in %s are ignored, as %s serves that kind; move them to that group"
                    .formatted(kind, Kind.EXPERIMENTAL_GROUP, Kind.LLM_D_GROUP));
        }
        return newer.objects();
    }

    private void warnOnce(String warning) {
        if (warned.add(warning)) {
            LOG.warn(warning);
        }
    }
}
