package io.epp.datastore.kubernetes;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PoolSourceTest {
    @Test
    void refusesAnUnknownGroup() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> new PoolSource.Pool("ns", "llm-d.ai", "pool"))
                .withMessageContainingAll("inference.networking.k8s.io", "got \"llm-d.ai\"");
    }

    @Test
    void dropsRepeatedPortsBeforeCountingThem() {
        assertThat(new PoolSource.Selector("ns", "app", List.of(2, 1, 2, 2, 2, 2, 2, 2, 1)).ports())
                .containsExactly(2, 1);
    }

    @ParameterizedTest
    @CsvSource({
        "app, '', 1 to 8 target ports",
        "app, 1 2 3 4 5 6 7 8 9, 1 to 8 target ports",
        "app, 0, between 1 and 65535",
        "app, 65536, between 1 and 65535",
        "' ', 1, selector must not be empty"
    })
    void refusesABadSelection(String selector, String ports, String message) {
        List<Integer> numbers = Stream.of(ports.split(" "))
                .filter(port -> !port.isEmpty())
                .map(Integer::valueOf)
                .toList();

        assertThatIllegalArgumentException()
                .isThrownBy(() -> new PoolSource.Selector("ns", selector, numbers))
                .withMessageContaining(message);
    }
}
