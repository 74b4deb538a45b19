package io.epp.datastore.support;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Map;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class LabelSelectorTest {
    private static final Map<String, String> LABELS = Map.of("app.io/name", "vllm", "tier", "gold");

    @ParameterizedTest
    @CsvSource(delimiter = ';', textBlock = """
    app.io/name=vllm, tier == gold ; true
    tier!=gold ; false
    zone!=a ; true
    tier in (silver, gold),!zone ; true
    tier notin (gold) ; false
    tier ; true
    zone ; false
    tier= ; false
    """)
    void matchesAsKubernetesDoes(String selector, boolean matches) {
        assertThat(LabelSelector.parse(selector).matches(LABELS)).isEqualTo(matches);
    }

    @ParameterizedTest
    @ValueSource(strings = {"a=b,", "=b", "a in b", "!a=b", "a b"})
    void refusesWhatIsNoSelector(String text) {
        assertThatThrownBy(() -> LabelSelector.parse(text)).hasMessageContaining("is no label selector");
    }

    @Property(seed = "19")
    void aSelectorOfEqualitiesMatchesJustTheSupersetsOfItsLabels(@ForAll long seed) {
        var random = new Random(seed);
        Supplier<Map<String, String>> drawn = () -> random.ints(random.nextInt(4), 0, 3)
                .boxed()
                .collect(Collectors.toMap(key -> "k" + key, key -> "v" + random.nextInt(2), (one, other) -> one));
        Map<String, String> wanted = drawn.get();
        Map<String, String> labels = drawn.get();

        assertThat(LabelSelector.parse(wanted.toString().replaceAll("[{}]", "")).matches(labels))
                .isEqualTo(labels.entrySet().containsAll(wanted.entrySet()));
    }
}
