package io.epp.server.models;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class KeptListsTest {
    private static final int ROOM_FOR_THREE = 1300;

    private final KeptLists lists = new KeptLists(ROOM_FOR_THREE);

    private static EngineModels parse(String reply) throws IOException {
        return EngineModels.parse(new ByteArrayInputStream(reply.getBytes(UTF_8)), ROOM_FOR_THREE);
    }

    private static EngineModels listOf(String... names) throws IOException {
        return parse(Stream.of(names)
                .map(name -> "{\"id\":\"" + name + "\"}")
                .collect(Collectors.joining(",", "{\"data\":[", "]}")));
    }

    @Test
    void modelsThatEnginesShareAreKeptOnce() throws IOException {
        EngineModels first = lists.replace(null, listOf("a", "b"));
        for (int engine = 0; engine < 1000; engine++) {
            assertThat(lists.replace(null, listOf("a", "b"))).isSameAs(first);
        }

        assertThat(lists.replace(null, listOf("a", "c")).models().get(0))
                .isSameAs(first.models().get(0));
    }

    @Test
    void listThatDoesNotFitLeavesTheOldOneCounted() throws IOException {
        EngineModels one = lists.replace(null, listOf("a", "b"));
        EngineModels other = lists.replace(null, listOf("c"));
        long before = lists.bytes();

        assertThatThrownBy(() -> lists.replace(other, listOf("d", "e"))).hasMessageContaining("more than 1300 bytes");

        assertThat(lists.bytes()).isEqualTo(before);
        lists.remove(lists.replace(one, listOf("d", "e")));
        lists.remove(other);
        assertThat(lists.bytes()).isZero();
    }

    @Test
    void readingStopsAtTooManyModelsOrBytes() {
        assertThatThrownBy(() -> listOf("a", "b", "c", "d")).hasMessageContaining("more than 1300 bytes");
        assertThatThrownBy(() -> parse("{\"data\":[" + "{},".repeat(1_500_000) + "{}]}"))
                .hasMessageContaining("too large");
    }
}
