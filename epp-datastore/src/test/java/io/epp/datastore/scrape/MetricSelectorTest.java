package io.epp.datastore.scrape;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MetricSelectorTest {
    @ParameterizedTest
    @ValueSource(strings = {"a:b", " a:b ", "a:b{}", "\"a:b\""})
    void readsBareName(String text) {
        assertThat(MetricSelector.parse(text)).isEqualTo(new MetricSelector("a:b", Map.of()));
    }

    @ParameterizedTest
    @ValueSource(strings = {"m{a=x,b=y}", "m{b=\"y\",a=\"x\"}", "m { a = x , b = \"y\" , }", "\"m{a=x,b=y}\""})
    void quotesAndBlanksAreOptional(String text) {
        assertThat(MetricSelector.parse(text))
                .isEqualTo(new MetricSelector("m", Map.of("a", "x", "b", "y")))
                .hasToString("m{a=\"x\",b=\"y\"}");
    }

    @Test
    void quotedValueMayHoldSeparators() {
        assertThat(MetricSelector.parse("m{a=\"x,}\"}").labels()).isEqualTo(Map.of("a", "x,}"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"m{", "m{a}", "m{=x}", "m{a=x", "m{a=\"x}", "m{a=x}y", "m{a=x,a=y}", "m{a!=x}", "m{a==x}"})
    void malformedLabelsAreRefusedWithTheRightForm(String text) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> MetricSelector.parse(text))
                .withMessageContainingAll(text, "name{label=value,...}");
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "{a=x}", "9m", "m-n", "m n", "m}", "\""})
    void invalidNameIsRefused(String text) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> MetricSelector.parse(text))
                .withMessageContaining("not a metric name");
    }
}
