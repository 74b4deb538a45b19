package io.epp.datastore.rules;

import static java.util.Comparator.comparing;

import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** Gives a request its model name and priority. Immutable; clashes are settled when it is built, not per request. */
public final class ModelRules {
    public static final ModelRules EMPTY = new ModelRules(Map.of(), List.of(), List.of());

    /**
     * What the rules say of one request.
     *
     * @param targetModel the request's own model if nothing rewrites it; null if the matching rule has no targets
     * @param ruleName the object whose rule applied, or empty
     */
    public record Resolution(@Nullable String targetModel, String ruleName, int priority) {}

    private final Map<String, Integer> objectivePriorities;
    private final Map<String, WeightedTargets> exactRewrites = new HashMap<>();
    private final @Nullable WeightedTargets catchAllRewrite;
    private final Map<String, Integer> modelPriorities = new HashMap<>();
    private final Map<String, WeightedTargets> modelSplits = new HashMap<>();

    /** The objects may come in any order. Priorities are keyed by the objective's name. */
    public ModelRules(
            Map<String, Integer> objectivePriorities,
            Collection<ModelRewrite> rewrites,
            Collection<InferenceModel> models) {
        this.objectivePriorities = Map.copyOf(objectivePriorities);
        WeightedTargets catchAll = null;
        var oldestRewriteFirst = comparing(ModelRewrite::created).thenComparing(ModelRewrite::name);
        for (ModelRewrite rewrite : rewrites.stream().sorted(oldestRewriteFirst).toList()) {
            for (ModelRewrite.Rule rule : rewrite.rules()) {
                var split = new WeightedTargets(rewrite.name(), rule.targets());
                rule.models().forEach(model -> exactRewrites.putIfAbsent(model, split));
                if (catchAll == null && rule.models().isEmpty()) {
                    catchAll = split;
                }
            }
        }
        catchAllRewrite = catchAll;
        var oldestModelFirst = comparing(InferenceModel::created).thenComparing(InferenceModel::name);
        for (InferenceModel model : models.stream().sorted(oldestModelFirst).toList()) {
            boolean isOldest = modelPriorities.putIfAbsent(model.model(), model.priority()) == null;
            if (isOldest && !model.targets().isEmpty()) {
                modelSplits.put(model.model(), new WeightedTargets(model.name(), model.targets()));
            }
        }
    }

    /** Whether any rule goes by the model that a request names. */
    public boolean readsModels() {
        return rewritesModels() || !modelPriorities.isEmpty();
    }

    public boolean rewritesModels() {
        return catchAllRewrite != null || !exactRewrites.isEmpty() || !modelSplits.isEmpty();
    }

    public boolean hasObjective(String name) {
        return objectivePriorities.containsKey(name);
    }

    /** Whether an object of the cluster names this model, so that it is no invention of a client's. */
    public boolean names(String model) {
        return exactRewrites.containsKey(model) || modelPriorities.containsKey(model);
    }

    /**
     * The name comes from the first of: an exact rewrite, a catch-all rewrite, the header, an InferenceModel, the body.
     * The priority comes from the named objective, else the InferenceModel, else it is 0. Absent values are empty.
     */
    public Resolution resolve(String model, String objectiveHeader, String rewriteHeader, RandomGenerator random) {
        Integer objective = objectivePriorities.get(objectiveHeader);
        int priority = objective != null ? objective : modelPriorities.getOrDefault(model, 0);
        WeightedTargets split = exactRewrites.getOrDefault(model, catchAllRewrite);
        if (split == null && rewriteHeader.isEmpty()) {
            split = modelSplits.get(model);
        }
        if (split == null) {
            return new Resolution(rewriteHeader.isEmpty() ? model : rewriteHeader, "", priority);
        }
        return new Resolution(split.draw(random), split.ruleName(), priority);
    }
}
