package io.epp.datastore.kubernetes;

import io.epp.datastore.rules.InferenceModel;
import io.epp.datastore.rules.ModelRewrite;
import io.epp.datastore.rules.ModelRules;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Follows a pool's objectives, rewrites and models, whether or not the pool exists. Used by one thread. */
final class RuleTracker {
    private static final Logger LOG = LoggerFactory.getLogger(RuleTracker.class);
    private static final String OBJECTIVE = "InferenceObjective";
    private static final String REWRITE = "InferenceModelRewrite";

    private final ResourceCache<Integer> objectives;
    private final ResourceCache<Integer> olderObjectives;
    private final ResourceCache<ModelRewrite> rewrites;
    private final ResourceCache<ModelRewrite> olderRewrites;
    private final ResourceCache<InferenceModel> models;
    private final List<ResourceCache<?>> all;
    private final Set<String> warned = new HashSet<>();
    private ModelRules rules = ModelRules.EMPTY;

    RuleTracker(PoolSource.Pool pool, ResourceCaches caches) {
        var reader = new RuleReader(pool);
        objectives = caches.optional(new Kind(Kind.LLM_D_GROUP, OBJECTIVE), reader::objectivePriority);
        olderObjectives = caches.optional(new Kind(Kind.EXPERIMENTAL_GROUP, OBJECTIVE), reader::objectivePriority);
        rewrites = caches.optional(new Kind(Kind.LLM_D_GROUP, REWRITE), reader::rewrite);
        olderRewrites = caches.optional(new Kind(Kind.EXPERIMENTAL_GROUP, REWRITE), reader::rewrite);
        models = caches.optional(new Kind(Kind.EXPERIMENTAL_GROUP, "InferenceModel"), reader::model);
        all = List.of(objectives, olderObjectives, rewrites, olderRewrites, models);
    }

    /** Gives the rules now in force. */
    ModelRules poll(long now) {
        boolean changed = false;
        for (ResourceCache<?> cache : all) {
            changed |= cache.poll(now);
        }
        if (changed) {
            rebuild();
        }
        return rules;
    }

    boolean isAnswered() {
        return all.stream().allMatch(ResourceCache::isAnswered);
    }

    private void rebuild() {
        Map<String, Integer> priorities = inForce(OBJECTIVE, objectives, olderObjectives);

        rules = new ModelRules(
                priorities,
                inForce(REWRITE, rewrites, olderRewrites).values(),
                models.objects().values());
    }

    private <V> Map<String, V> inForce(String kind, ResourceCache<V> newer, ResourceCache<V> older) {
        if (!newer.isListed()) {
            return older.objects();
        }
        if (!older.objects().isEmpty()) {
            warnOnce("this pool's %s objects in %s are ignored, as %s serves that kind; move them to that group"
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
