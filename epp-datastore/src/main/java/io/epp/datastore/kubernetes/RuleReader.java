package io.epp.datastore.kubernetes;

import io.epp.datastore.rules.InferenceModel;
import io.epp.datastore.rules.ModelRewrite;
import io.epp.datastore.rules.Target;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import java.time.Instant;
import java.util.List;
import java.util.Optional;

/** Reads objectives, rewrites and models. One that is terminating, or is for another pool, reads as empty. */
record RuleReader(PoolSource.Pool pool) {
    Optional<Integer> objectivePriority(GenericKubernetesResource object) {
        return specIfOurs(object, Kind.STABLE_GROUP)
                .map(spec -> spec.get("priority").integerOr(0));
    }

    Optional<ModelRewrite> rewrite(GenericKubernetesResource object) {
        return specIfOurs(object, Kind.STABLE_GROUP)
                .map(spec -> new ModelRewrite(
                        object.getMetadata().getName(),
                        created(object),
                        spec.get("rules").items().stream().map(RuleReader::rule).toList()));
    }

    Optional<InferenceModel> model(GenericKubernetesResource object) {
        return specIfOurs(object, Kind.EXPERIMENTAL_GROUP)
                .map(spec -> new InferenceModel(
                        object.getMetadata().getName(),
                        created(object),
                        spec.get("modelName").text(),
                        priority(spec.get("criticality")),
                        targets(spec.get("targetModels"), "name")));
    }

    private Optional<Field> specIfOurs(GenericKubernetesResource object, String defaultGroup) {
        Field spec = Field.specOf(object);
        Field poolRef = spec.get("poolRef");
        boolean isOurs = poolRef.get("name").textOr("").equals(pool.name())
                && poolRef.get("group").textOr(defaultGroup).equals(pool.group());
        return isOurs && !object.isMarkedForDeletion() ? Optional.of(spec) : Optional.empty();
    }

    private static ModelRewrite.Rule rule(Field rule) {
        return new ModelRewrite.Rule(
                rule.get("matches").items().stream()
                        .map(match -> exactName(match.get("model")))
                        .toList(),
                targets(rule.get("targets"), "modelRewrite"));
    }

    private static String exactName(Field model) {
        if (!model.get("type").textOr("Exact").equals("Exact")) {
            throw model.get("type").invalid("Exact");
        }
        return model.get("value").text();
    }

    private static List<Target> targets(Field list, String nameKey) {
        return list.items().stream()
                .map(target -> new Target(
                        target.get(nameKey).text(), target.get("weight").integerOr(Target.UNWEIGHTED)))
                .toList();
    }

    private static int priority(Field criticality) {
        return switch (criticality.textOr("Standard")) {
            case "Critical" -> 1;
            case "Standard" -> 0;
            case "Sheddable" -> -1;
            default -> throw criticality.invalid("Critical, Standard or Sheddable");
        };
    }

    private static Instant created(GenericKubernetesResource object) {
        return Instant.parse(object.getMetadata().getCreationTimestamp());
    }
}
