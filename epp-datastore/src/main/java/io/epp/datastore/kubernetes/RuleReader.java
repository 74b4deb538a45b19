package io.epp.datastore.kubernetes;

import io.epp.datastore.rules.InferenceModel;
import io.epp.datastore.rules.ModelRewrite;
import io.epp.datastore.rules.Target;
import io.epp.datastore.support.LabelSelector;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads objectives, rewrites and models. One that is terminating, or is for another pool, reads as empty. */
record RuleReader(String group, Predicate<String> isOurs) {
    /** A rule, and the pools that it is for: those that it names, and those whose labels its selector matches. */
    record ForPool<V>(Set<String> names, @Nullable LabelSelector selector, V rule) {
        boolean isFor(String pool, Map<String, String> labels) {
            return names.contains(pool) || (selector != null && selector.matches(labels));
        }
    }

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
        Set<String> names = Stream.concat(
                        Stream.of(spec.get("poolRef")),
                        spec.get("poolRefs").items().stream()
                                .filter(ref ->
                                        ref.get("kind").textOr("InferencePool").equals("InferencePool")))
                .filter(ref -> ref.get("group").textOr(defaultGroup).equals(group))
                .map(ref -> ref.get("name").textOr(""))
                .filter(isOurs)
                .collect(Collectors.toSet());
        LabelSelector selector = selector(spec.get("poolSelector"));
        return (!names.isEmpty() || selector != null) && !object.isMarkedForDeletion()
                ? Optional.of(new ForPool<>(names, selector, read.apply(spec)))
                : Optional.empty();
    }

    /** Null if it is absent or empty, which selects no pool. */
    private static @Nullable LabelSelector selector(Field selector) {
        List<LabelSelector.Requirement> all = new ArrayList<>();
        selector.get("matchLabels")
                .textsByKey()
                .forEach((key, value) -> all.add(new LabelSelector.Requirement(key, Set.of(value), true)));
        for (Field expression : selector.get("matchExpressions").items()) {
            String operator = expression.get("operator").text();
            if (!List.of("In", "NotIn", "Exists", "DoesNotExist").contains(operator)) {
                throw expression.get("operator").invalid("In, NotIn, Exists or DoesNotExist");
            }
            Set<String> values = expression.get("values").items().stream()
                    .map(value -> value.textOr(""))
                    .collect(Collectors.toSet());
            if (values.isEmpty() == operator.endsWith("In")) {
                throw expression.get("values").invalid("given for In and NotIn, and for nothing else");
            }
            all.add(new LabelSelector.Requirement(expression.get("key").text(), values, !operator.contains("Not")));
        }
        return all.isEmpty() ? null : new LabelSelector(all);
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
