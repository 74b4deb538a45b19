package io.epp.sim.workload;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.epp.testing.RealParts;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.zip.GZIPOutputStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MooncakeTraceTest {
    @TempDir
    Path folder;

    @Test
    void requestsOfATickAreSpreadOverIt() throws Exception {
        Path file = write(at(5000) + at(5000) + at(5000) + at(8000) + at(9000) + at(9000));

        assertThat(MooncakeTrace.read(file, 100))
                .extracting(request -> request.arrivalNanos() / 1_000_000)
                .containsExactly(0L, 1000L, 2000L, 3000L, 4000L, 4500L);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            {"timestamp": 9,                                                           | not valid JSON
            {"timestamp":9} {}                                                         | not valid JSON
            [1]                                                                        | not a JSON object
            {"input_length":1,"output_length":1,"hash_ids":[1]}                        | "timestamp" is missing
            {"timestamp":1e999,"input_length":1,"output_length":1,"hash_ids":[1]}      | "timestamp" must be
            {"timestamp":1,"input_length":1,"output_length":1,"hash_ids":[1]}          | "timestamp" goes back
            {"timestamp":9,"input_length":0,"output_length":1,"hash_ids":[]}           | "input_length" must be
            {"timestamp":9,"input_length":1,"output_length":"2","hash_ids":[1]}        | "output_length" must be
            {"timestamp":9,"input_length":1,"output_length":1,"hash_ids":["a"]}        | "hash_ids" must be
            {"timestamp":9,"input_length":513,"output_length":1,"hash_ids":[1]}        | 513 input tokens need 2 ids
            """)
    void badLineIsReportedWithFileNumberAndCause(String line, String cause) throws Exception {
        Path file = write(at(5) + "\n" + line);

        assertThatThrownBy(() -> MooncakeTrace.read(file, 100))
                .isInstanceOf(TraceException.class)
                .hasMessageStartingWith(file + ":3: " + cause);
    }

    @Test
    void missingEmptyOrTruncatedFileIsReported() throws Exception {
        Path file = folder.resolve("trace");
        assertThatThrownBy(() -> MooncakeTrace.read(file, 9)).hasMessage(file + ": no such file");

        write("");
        assertThatThrownBy(() -> MooncakeTrace.read(file, 9)).hasMessage(file + ": holds no requests");

        Files.write(file, Arrays.copyOf(gzip(at(0).getBytes(UTF_8)), 30));
        assertThatThrownBy(() -> MooncakeTrace.read(file, 9)).hasMessage(file + ": the gzip data is cut short");
    }

    @Property(seed = "11", tries = 60)
    void encodingAndLimitChangeNoRequest(
            @ForAll long seed,
            @ForAll boolean zipped,
            @ForAll boolean fromWindows,
            @ForAll @IntRange(min = 1, max = 40) int limit)
            throws Exception {
        var random = new SplittableRandom(seed);
        var written = new ArrayList<WorkloadRequest>();
        var text = new StringBuilder(fromWindows ? "\uFEFF" : "");
        long millis = random.nextLong(2_000_000_000_000L);
        for (int i = 0; i < 30; i++) {
            millis += random.nextInt(3) == 0 ? random.nextInt(5000) : 0;
            int input = random.nextInt(1, 3000);
            List<Long> ids = random.longs((input + 511) / 512).boxed().toList();
            Text prompt = Text.EMPTY;
            for (long id : ids) {
                prompt = prompt.then(id, Math.min(512, input - prompt.tokens()));
            }
            written.add(new WorkloadRequest(0, prompt, i + 1, Api.CHAT, true));
            text.append(line(millis, input, i + 1, ids))
                    .append((fromWindows ? "\r\n" : "\n").repeat(random.nextInt(1, 3)));
        }
        byte[] bytes = text.toString().getBytes(UTF_8);
        Path file = Files.write(Files.createTempFile("trace", ".jsonl"), zipped ? gzip(bytes) : bytes);

        try {
            List<WorkloadRequest> all = MooncakeTrace.read(file, Integer.MAX_VALUE);
            assertThat(all).map(request -> request.arrivingAt(0)).isEqualTo(written);
            assertThat(all).map(WorkloadRequest::arrivalNanos).startsWith(0L).isSorted();
            assertThat(MooncakeTrace.read(file, limit)).isEqualTo(all.subList(0, Math.min(limit, 30)));
        } finally {
            Files.delete(file);
        }
    }

    @Test
    void productionTraceIsReadWhole() throws Exception {
        var trace = MooncakeTrace.read(RealParts.fixture("traces/conversation_trace.jsonl.gz"), Integer.MAX_VALUE);

        assertThat(trace).hasSize(12_031);
        assertThat(trace.stream()
                        .mapToInt(WorkloadRequest::inputTokens)
                        .average()
                        .orElseThrow())
                .isCloseTo(12_035, within(1.0));
    }

    private Path write(String text) throws IOException {
        return Files.writeString(folder.resolve("trace"), text);
    }

    private static String at(long millis) {
        return line(millis, 10, 1, List.of(7L)) + "\n";
    }

    private static String line(long millis, int input, int output, List<Long> ids) {
        return "{\"timestamp\": %s, \"input_length\": %s, \"output_length\": %s, \"hash_ids\": %s}"
                .formatted(millis, input, output, ids);
    }

    private static byte[] gzip(byte[] bytes) throws IOException {
        var zipped = new ByteArrayOutputStream();
        try (var out = new GZIPOutputStream(zipped)) {
            out.write(bytes);
        }
        return zipped.toByteArray();
    }
}
