package io.epp.datastore.kubernetes;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ActivePortsTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
                                             |      | [8000, 8001]
            ''                               |      | []
            ''                               | 8000 | []
            8001                             | 8000 | [8001]
                                             | 8000 | [8000]
            ' 8001 , 8000,'                  |      | [8000, 8001]
            x,-8000,8000.0,99999999999,8001  |      | [8001]
            8000 8001,9000                   |      | []
            """)
    void readsTheNewerAnnotationElseTheOlder(String newer, String older, String active) {
        Map<String, String> annotations = new HashMap<>();
        annotations.compute(ActivePorts.ANNOTATION, (key, absent) -> newer);
        annotations.compute(ActivePorts.OLDER_ANNOTATION, (key, absent) -> older);

        var ports = ActivePorts.of(annotations);

        assertThat(Stream.of(8000, 8001).filter(ports::includes).toList()).hasToString(active);
    }

    @Property(seed = "1", tries = 300)
    void junkCostsOnlyItself(@ForAll Set<@IntRange(min = 1, max = 65535) Integer> ports, @ForAll String junk) {
        String separator = " ,x" + junk.replace(",", "") + ",\t";
        String text = ports.stream().map(String::valueOf).collect(joining(separator));

        assertThat(ActivePorts.of(Map.of(ActivePorts.ANNOTATION, text)).listed())
                .isEqualTo(ports);
    }
}
