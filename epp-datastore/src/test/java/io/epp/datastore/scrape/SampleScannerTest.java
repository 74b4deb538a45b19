package io.epp.datastore.scrape;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SampleScannerTest {
    private final List<Sample> samples = new ArrayList<>();
    private final SampleScanner scanner = new SampleScanner(NameTrie.of(List.of("load", "load_max")), samples::add);

    @ParameterizedTest
    @ValueSource(
            strings = {
                "load 25\n",
                "load 25",
                "load 25\r\n",
                "load{} 25.0\n",
                " \tload\t{ } \t+25. \n",
                "load 2.5e+01\n",
                "load .25E2\n",
                "load 25 1700000000000\n",
                "load 25 -1\r\n",
                "\n\r\n# HELP load 7\nload 25\n# EOF"
            })
    void readsEveryFormOfSample(String text) {
        assertThat(scan(text)).containsExactly(new Sample("load", Map.of(), 25));
    }

    @Test
    void labelValuesMayHoldEscapesSeparatorsAndUnicode() {
        assertThat(scan("load{a=\"x\\\"} 9\",b=\",c=\\\\\",d=\"é\\n\",} 1"))
                .containsExactly(new Sample("load", Map.of("a", "x\"} 9", "b", ",c=\\", "d", "é\n"), 1));
    }

    @Test
    void namesMatchExactly() {
        assertThat(scan("loa 1\nloads 2\nload_m 3\nload_max 4\nload_max_total 5\nx_load 6\nLOAD 7\n"))
                .containsExactly(new Sample("load_max", Map.of(), 4));
    }

    @ParameterizedTest
    @ValueSource(strings = {"NaN", "+Inf", "-Inf", "Infinity", "-1", "1e999"})
    void valueThatIsNoAmountYieldsNoSample(String value) {
        assertThat(scan("load " + value)).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "load",
                "load ",
                "load{} ",
                "load 1f",
                "load 0x1p3",
                "load 1e",
                "load 1 soon",
                "load 1 2 3",
                "load{a=x} 1",
                "load{a=\"x} 1",
                "load{a=\"x\\",
                "load{a=\"x\" 1",
                "load{a=\"x\" b=\"y\"} 1",
                "load{a=\"x\",a=\"y\"} 1"
            })
    void malformedLineIsSkippedAndTheNextIsRead(String line) {
        assertThat(scan(line + "\nload 2\n")).containsExactly(new Sample("load", Map.of(), 2));
    }

    @Test
    void lineBeyondTheLimitIsSkippedWhole() {
        String longest = "load" + " ".repeat(SampleScanner.MAX_LINE_BYTES - "load1".length()) + "1";

        assertThat(scan(longest + "\n" + longest + "2\nload 3"))
                .extracting(Sample::value)
                .containsExactly(1.0, 3.0);
    }

    @Test
    void ignoredLinesAllocateNothing() {
        int lines = 50_000;
        ByteBuf page = Unpooled.copiedBuffer("load_bucket{le=\"0.5\"} 3\n".repeat(lines), UTF_8);
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        scanner.feed(page); // loads the classes

        long before = threads.getCurrentThreadAllocatedBytes();
        scanner.feed(page);

        assertThat(threads.getCurrentThreadAllocatedBytes() - before).isLessThan(lines);
    }

    private List<Sample> scan(String text) {
        scanner.feed(Unpooled.copiedBuffer(text, UTF_8));
        scanner.endLine();
        return samples;
    }
}
