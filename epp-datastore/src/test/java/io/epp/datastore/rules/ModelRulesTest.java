package io.epp.datastore.rules;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.epp.datastore.rules.ModelRewrite.Rule;
import io.epp.datastore.rules.ModelRules.Resolution;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ModelRulesTest {
    private final Random random = new Random(1);

    @ParameterizedTest(name = "{0}")
    @CsvSource(delimiter = '|', textBlock = """
            no object routes at 0                | other  | ''    | ''  | other  | ''     | 0
            header overrides body                | other  | ''    | h   | h      | ''     | 0
            objective is chosen by header        | other  | gold  | ''  | other  | ''     | 10
            objective is never chosen by model   | gold   | ''    | ''  | gold   | ''     | 0
            oldest rewrite wins, and no chaining | a      | ''    | ''  | b      | old    | 0
            any match of a rule will do          | a2     | ''    | ''  | b      | old    | 0
            rule overrides header                | a      | ''    | h   | b      | old    | 0
            name settles a tie in age            | b      | ''    | ''  | by-m   | m      | 0
            rule without targets gives none      | broken | ''    | h   |        | old    | 0
            oldest model wins                    | legacy | ''    | ''  | lora   | first  | 1
            header outranks model                | legacy | ''    | h   | h      | ''     | 1
            objective outranks model             | legacy | plain | ''  | lora   | first  | 0
            unknown objective leaves it to model | legacy | tin   | ''  | lora   | first  | 1
            model without targets keeps the name | batch  | ''    | ''  | batch  | ''     | -1
            rewrite outranks model               | both   | ''    | ''  | by-m   | m      | 1
            """)
    void followsPrecedence(
            String name, String model, String objective, String header, String target, String rule, int priority) {
        var rules = new ModelRules(
                Map.of("gold", 10, "plain", 0),
                List.of(
                        rewrite("n", 2, rule("by-n", "a", "b")),
                        rewrite("m", 2, rule("by-m", "b", "both")),
                        rewrite("old", 1, rule("b", "a", "a2"), rule("late", "a"), new Rule(List.of("broken"), to()))),
                List.of(
                        new InferenceModel("a-second", at(2), "legacy", -1, to("late")),
                        new InferenceModel("first", at(1), "legacy", 1, to("lora")),
                        new InferenceModel("batch", at(1), "batch", -1, to()),
                        new InferenceModel("batch-late", at(2), "batch", 1, to("late")),
                        new InferenceModel("both", at(0), "both", 1, to("lora"))));

        assertThat(rules.resolve(model, objective, header, random)).isEqualTo(new Resolution(target, rule, priority));
    }

    @Test
    void exactMatchBeatsAnOlderCatchAll() {
        var rules = of(List.of(rewrite("all", 1, rule("base"), rule("late")), rewrite("exact", 2, rule("b", "a"))));

        assertThat(rules.resolve("a", "", "", random)).isEqualTo(new Resolution("b", "exact", 0));
        assertThat(rules.resolve("z", "", "h", random)).isEqualTo(new Resolution("base", "all", 0));
    }

    @Property(seed = "1", tries = 100)
    void drawsInProportionToWeightOrEvenlyWithoutAny(
            @ForAll @Size(min = 1, max = 6) List<@IntRange(max = 1_000_000) Integer> weights) {
        List<Target> targets = IntStream.range(0, weights.size())
                .mapToObj(i -> new Target("t" + i, weights.get(i)))
                .toList();
        var rules = of(List.of(rewrite("split", 1, new Rule(List.of(), targets))));
        int draws = 5_000;

        Map<String, Long> counts = Stream.generate(() -> rules.resolve("m", "", "", random))
                .limit(draws)
                .collect(groupingBy(Resolution::targetModel, counting()));

        double total = weights.stream().mapToLong(weight -> weight).sum();
        for (Target target : targets) {
            double share = total == 0 ? 1.0 / targets.size() : target.weight() / total;
            assertThat(counts.getOrDefault(target.model(), 0L) / (double) draws)
                    .isCloseTo(share, within(share == 0 ? 0 : 0.04));
        }
    }

    @Test
    void unweightedTargetsShareEvenlyOnlyWhenAllAre() {
        var mixed = List.of(new Target("x", Target.UNWEIGHTED), new Target("y", 1));
        var rules = of(List.of(rewrite("r", 1, new Rule(List.of("even"), to("x", "y")), new Rule(List.of(), mixed))));

        assertThat(drawn(rules, "even")).containsOnly("x", "y");
        assertThat(drawn(rules, "mixed")).containsOnly("y");
    }

    @Property(seed = "2", tries = 200)
    void orderOfArrivalDoesNotMatter(@ForAll @Size(max = 8) List<@IntRange(max = 8) Integer> shapes) {
        List<ModelRewrite> rewrites = new ArrayList<>();
        for (int shape : shapes) {
            String name = "r" + rewrites.size();
            rewrites.add(rewrite(name, shape / 3, shape % 3 == 0 ? rule(name) : rule(name, "m" + shape % 3)));
        }
        ModelRules inOrder = of(rewrites);
        Collections.shuffle(rewrites, random);

        for (String model : List.of("m0", "m1", "m2")) {
            assertThat(of(rewrites).resolve(model, "", "", random)).isEqualTo(inOrder.resolve(model, "", "", random));
        }
    }

    private Stream<String> drawn(ModelRules rules, String model) {
        return Stream.generate(() -> rules.resolve(model, "", "", random).targetModel())
                .limit(100);
    }

    private static ModelRules of(List<ModelRewrite> rewrites) {
        return new ModelRules(Map.of(), rewrites, List.of());
    }

    private static ModelRewrite rewrite(String name, int second, Rule... rules) {
        return new ModelRewrite(name, at(second), List.of(rules));
    }

    private static Rule rule(String target, String... models) {
        return new Rule(List.of(models), to(target));
    }

    private static List<Target> to(String... models) {
        return Stream.of(models)
                .map(model -> new Target(model, Target.UNWEIGHTED))
                .toList();
    }

    private static Instant at(int second) {
        return Instant.ofEpochSecond(second);
    }
}
