package io.epp.scheduling.plugins.tenant;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.scheduling.api.Usage;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class UsageExpressionTest {
    private static final Usage USAGE = new Usage(70, 30, -1);

    @ParameterizedTest
    @CsvSource(delimiter = ';', textBlock = """
    usage.prompt_tokens + 2 * usage.completion_tokens ; 130
    (1 + 2) * 3 - 8 - 1 ; 0
    7 / 2 ; 3
    double(7) / 2.0 ; 3.5
    int(double(usage.total_tokens) * 0.255) ; 25
    usage.prompt_tokens >= 70 && !(1 != 1) ; 1
    has(usage.prompt_tokens_details) ? usage.prompt_tokens_details.cached_tokens : -5 ; -5
    usage.prompt_tokens_details.cached_tokens + 1 ; NaN
    usage.prompt_tokens_details.cached_tokens > 0 || true ; 1
    1 / 0 ; NaN
    """)
    void evaluatesAsCelDoes(String text, Double value) {
        assertThat(UsageExpression.parse(text).applyAsDouble(USAGE)).isEqualTo(value);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = ';',
            value = {
                "usage.promt_tokens ; usage.prompt_tokens",
                "1 + ; ends too soon",
                "(1 ; expected )",
                "1 2 ; expected the end"
            })
    void saysWhatItCannotRead(String text, String message) {
        assertThatThrownBy(() -> UsageExpression.parse(text)).hasMessageContaining(message);
    }

    @Property(seed = "18", tries = 2000)
    void anyTextIsReadOrRefusedByName(@ForAll long seed) {
        List<String> words = List.of(
                "1",
                "2.5",
                "usage.total_tokens",
                "+",
                "-",
                "*",
                "/",
                "(",
                ")",
                "?",
                ":",
                "<",
                "&&",
                "!",
                "has",
                "int",
                "\"");
        var random = new Random(seed);
        String text = random.ints(random.nextInt(8), 0, words.size())
                .mapToObj(words::get)
                .collect(Collectors.joining(" "));
        try {
            assertThat(UsageExpression.parse("(" + text + ")").applyAsDouble(USAGE))
                    .isEqualTo(Double.valueOf(UsageExpression.parse(text).applyAsDouble(USAGE)));
        } catch (IllegalArgumentException refused) {
            assertThat(refused).hasMessageMatching("(?s).*(expression|field).*");
        }
    }
}
