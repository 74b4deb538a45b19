package io.epp.server.body.request;

import static io.epp.server.body.request.Bodies.json;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import com.sun.management.ThreadMXBean;
import io.epp.scheduling.api.Prompt;
import java.lang.management.ManagementFactory;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** What bodies of extreme shapes cost. All that a read allocates is an upper bound on what it holds at once. */
class BodyShapesTest {
    private static final int BYTES = 4_000_000;

    static Stream<Arguments> shapes() {
        return Stream.of(
                shape("long keys", "{", i -> "'" + i + "k".repeat(500) + "':1,", "'':1}"),
                shape("huge keys", "{", i -> "'" + i + "k".repeat(2_000_000) + "':1,", "'':1}"),
                shape("many keys", "{", i -> "'" + i + "':1,", "'':1}"),
                shape("a huge number", "{'max_tokens':1", i -> "1".repeat(1000), "}"),
                shape("a huge model", "{'model':'", i -> "m\\n".repeat(1000), "'}"),
                shape("deep arrays", "{'prompt':[", i -> "[".repeat(900) + "]".repeat(900) + ",", "1]}"),
                shape("token ids", "{'prompt':[", i -> "123,".repeat(1000), "1]}"),
                shape("a batch", "{'prompt':[", i -> "'a',".repeat(1000), "'a']}"));
    }

    private static Arguments shape(String name, String head, IntFunction<String> item, String tail) {
        return arguments(name, head, item, tail);
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("shapes")
    void readStaysWithinItsStatedHeap(String name, String head, IntFunction<String> item, String tail)
            throws BadBodyException {
        byte[] body = json(IntStream.range(0, BYTES / item.apply(100_000).length() + 1)
                .mapToObj(item)
                .collect(joining("", head, tail)));
        var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        Bodies.parse(Api.COMPLETIONS, "{'model':'loads the classes','prompt':[1]}");

        long before = threads.getCurrentThreadAllocatedBytes();
        ParsedBody parsed = Bodies.PARSER.read(Api.COMPLETIONS, body);
        long allocated = threads.getCurrentThreadAllocatedBytes() - before;

        assertThat(parsed.bytes().size()).isEqualTo(body.length);
        assertThat(allocated).as(name).isLessThan(BodyParser.peakBytes(body.length));
    }

    @Test
    void millionTokenIdsAreReadHoweverShortTheyAreButTwoMillionNeedALongerBody() {
        assertThat(tokensIn("1,".repeat(1_000_000))).isEqualTo(1_000_001);
        assertThat(tokensIn("1,".repeat(2_000_000))).isZero();
        assertThat(tokensIn("1234,".repeat(2_000_000))).isEqualTo(2_000_001);
    }

    @Test
    void standInsHashAsTheirTokensOneByOne() throws BadBodyException {
        long digest = 0x0123456789ABCDEFL;
        var writer = new PromptWriter(OutlineReader.read(json("{}"), 1));
        var oneByOne = new Prompt.Builder();
        for (int tokens : new int[] {1, 2, 63, 1024, 67}) {
            writer.standIn(digest, tokens);
            IntStream.range(0, tokens).forEach(i -> oneByOne.token((int) (i % 2 == 0 ? digest : digest >>> 32)));
        }

        assertThat(Bodies.hashes(writer.build().sequences().get(0)))
                .isEqualTo(Bodies.hashes(oneByOne.build().sequences().get(0)));
    }

    private static int tokensIn(String ids) {
        return Bodies.parse(Api.COMPLETIONS, "{'prompt':[" + ids + "1]}")
                .prompt()
                .tokens();
    }
}
