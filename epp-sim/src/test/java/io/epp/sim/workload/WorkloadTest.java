package io.epp.sim.workload;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.epp.scheduling.api.Prompt;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WorkloadTest {
    private static long firstId(WorkloadRequest request) {
        return request.prompt().passages().get(0).id();
    }

    private static int commonBlocks(Prompt first, Prompt second) {
        Prompt.Sequence a = first.sequences().get(0);
        Prompt.Sequence b = second.sequences().get(0);
        int blocks = 0;
        while (blocks < Math.min(a.blocks(), b.blocks()) && a.hash(blocks) == b.hash(blocks)) {
            blocks++;
        }
        return blocks;
    }

    private static Prompt hashedInFull(Text text) {
        var builder = new Prompt.Builder();
        for (Text.Passage passage : text.passages()) {
            for (int i = 0; i < passage.tokens(); i++) {
                builder.token((int) passage.id() * 1000 + i);
            }
        }
        return builder.build();
    }

    @ParameterizedTest
    @CsvSource({
        "SHARED, 7200, 1000",
        "ZIPF, 8200, 200",
        "HOT, 7000, 200",
        "NONE, 2000, 300",
        "AGENT, 14000, 150",
        "BURST, 4000, 300"
    })
    void hasItsDocumentedLengthsAndAnyRateAskedFor(Generated kind, double meanInput, int output) {
        Workload workload = kind.generate(12_000, 8, 420_000, 1);

        List<WorkloadRequest> requests = workload.at(50);

        assertThat(workload).isEqualTo(kind.generate(12_000, 8, 420_000, 1));
        assertThat(requests).hasSize(12_000).allMatch(request -> request.outputTokens() == output);
        assertThat(requests.stream()
                        .mapToInt(WorkloadRequest::inputTokens)
                        .average()
                        .orElseThrow())
                .isCloseTo(meanInput, withinPercentage(3));
        assertThat(requests).map(WorkloadRequest::arrivalNanos).isSorted();
        assertThat(requests.get(11_999).arrivalNanos() / 1e9).isCloseTo(240, withinPercentage(0.1));
    }

    /** For Zipf's law the share is 1 over the sum of rank^-1.1 up to 1,000. */
    @ParameterizedTest
    @CsvSource({"HOT, 0.8", "ZIPF, 0.179"})
    void mostPopularPrefixHasItsShare(Generated kind, double share) {
        var counts = kind.generate(12_000, 8, 420_000, 1).requests().stream()
                .collect(Collectors.groupingBy(WorkloadTest::firstId, Collectors.counting()));

        assertThat(counts.values().stream().mapToLong(count -> count).max().orElseThrow() / 12_000.0)
                .isCloseTo(share, withinPercentage(5));
    }

    @Test
    void copiesOfATraceShareNoPrefix() {
        List<WorkloadRequest> trace =
                Generated.SHARED.generate(100, 1, 420_000, 1).requests();
        long prefixes = trace.stream().map(WorkloadTest::firstId).distinct().count();

        List<WorkloadRequest> copies = Workload.ofTrace("t", trace, 32).requests();

        assertThat(copies).hasSize(400).map(WorkloadRequest::arrivalNanos).isSorted();
        assertThat(copies.stream().map(WorkloadTest::firstId).distinct().count())
                .isEqualTo(4 * prefixes);
    }

    @Test
    void traceWithOneTimestampHasNoRate() {
        var request = new WorkloadRequest(0, Text.EMPTY.then(1, 1), 1, Api.CHAT, true);

        assertThatIllegalArgumentException()
                .isThrownBy(() -> Workload.ofTrace("t", List.of(request, request), 8))
                .withMessageContaining("t has no rate");
    }

    @Property(seed = "10", tries = 500)
    void shortcutHashesMatchWhereHashingEveryTokenWould(@ForAll long seed) {
        var random = new Random(seed);
        Text[] texts = {Text.EMPTY, Text.EMPTY};
        for (int i = 0; i < 6; i++) {
            texts[i % 2] =
                    texts[i % 2].then(random.nextInt(8) / 7, new int[] {100, 100, 100, 128, 7}[random.nextInt(5)]);
        }

        assertThat(commonBlocks(texts[0].toPrompt(), texts[1].toPrompt()))
                .isEqualTo(commonBlocks(hashedInFull(texts[0]), hashedInFull(texts[1])));
    }
}
