package io.epp.datastore.kubernetes;

import io.epp.datastore.rules.InferenceModel;
import io.epp.datastore.rules.ModelRewrite;
import io.epp.datastore.rules.Target;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Predicate;

/** Reads objectives, rewrites and models. One that is terminating, or is for another pool, reads as empty. */
record RuleReader(String group, Predicate<String> isOurs) {
    /** A rule, and the name of the pool that it is for. */
    record ForPool<V>(String pool, V rule) {}

    Optional<ForPool<Integer>> objectivePriority(GenericKubernetesResource object) {
        return ifOurs(object, Kind.STABLE_GROUP, spec -> spec.get("priority").integerOr(0));
    }

    Optional<ForPool<ModelRewrite>> rewrite(GenericKubernetesResource object) {
        return ifOurs(
                object,
                Kind.STABLE_GROUP,
                spec -> new ModelRewrite(
                        object.getMetadata().getName(),
                        created(object),
                        spec.get("rules").items().stream().map(RuleReader::rule).toList()));
    }

    Optional<ForPool<InferenceModel>> model(GenericKubernetesResource object) {
        return ifOurs(
                object,
                Kind.EXPERIMENTAL_GROUP,
                spec -> new InferenceModel(
                        object.getMetadata().getName(),
                        created(object),
                        spec.get("modelName").text(),
                        priority(spec.get("criticality")),
                        targets(spec.get("targetModels"), "name")));
    }

    private <V> Optional<ForPool<V>> ifOurs(
            GenericKubernetesResource object, String defaultGroup, Function<Field, V> read) {
        Field spec = Field.specOf(object);
        Field poolRef = spec.get("poolRef");
        String pool = poolRef.get("name").textOr("");
        return isOurs.test(pool)
                        && poolRef.get("group").textOr(defaultGroup).equals(group)
                        && !object.isMarkedForDeletion()
                ? Optional.of(new ForPool<>(pool, read.apply(spec)))
                : Optional.empty();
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
