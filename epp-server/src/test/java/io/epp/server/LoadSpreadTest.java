package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;
import static io.epp.server.GatewayStream.COMPLETIONS;
import static io.epp.server.GatewayStream.chat;
import static io.epp.server.GatewayStream.completion;
import static io.epp.server.TestPicker.THREE_SCORERS;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Load must not pile up on one rank, and the picker's counts must not drift. */
class LoadSpreadTest {
    private static final String SHORT = "Write as if you were a critic: San Francisco";

    private static String body(String path, String prompt) {
        return path.equals(CHAT) ? chat(prompt) : completion(prompt);
    }

    private static List<GatewayStream> hold(TestPicker picker, String path, Stream<String> prompts) throws Exception {
        List<GatewayStream> streams =
                prompts.map(prompt -> picker.post(path, body(path, prompt))).toList();
        for (GatewayStream stream : streams) {
            stream.destination();
        }
        return streams;
    }

    private static Stream<String> unrelated(int count) {
        return IntStream.range(0, count).mapToObj(i -> (1000 + i + " ").repeat(400));
    }

    private static int[] oneAtATime(TestPicker picker, String path) throws Exception {
        int[] counts = new int[2];
        for (int i = 0; i < 60; i++) {
            counts[picker.serve(path, body(path, SHORT))]++;
        }
        return counts;
    }

    private static void list(Path file, List<MockEngine> engines) throws Exception {
        List<String> entries = engines.stream()
                .map(engine -> "{address: 127.0.0.1, port: " + engine.address.port() + "}")
                .toList();
        Files.writeString(file, "endpoints: " + entries);
    }

    @ParameterizedTest
    @ValueSource(strings = {CHAT, COMPLETIONS})
    void repeatedShortRequestUsesBothRanksOnBothApis(String path) throws Exception {
        try (var picker = new TestPicker(2, THREE_SCORERS)) {
            picker.awaitScrapes();

            assertThat(oneAtATime(picker, path)[0]).isBetween(15, 45);
        }
    }

    @Test
    void withPreventPinningOffTheSameRequestIsPinnedAsInTheGoPickers() throws Exception {
        String config = THREE_SCORERS.replace(
                "prefix-cache-scorer", "prefix-cache-scorer, parameters: {preventPinning: false}");
        try (var picker = new TestPicker(2, config)) {
            assertThat(oneAtATime(picker, CHAT)).containsExactlyInAnyOrder(0, 60);
        }
    }

    @Test
    void longConversationsStayOnTheirRanks() throws Exception {
        try (var picker = new TestPicker(2, THREE_SCORERS)) {
            picker.awaitScrapes();
            for (String opening : unrelated(6).toList()) {
                List<String> turns = new ArrayList<>(List.of(opening));
                int home = picker.serve(CHAT, chat(opening));
                for (int turn = 0; turn < 12; turn++) {
                    turns.addAll(List.of("answer ".repeat(100), "question " + turn));

                    assertThat(picker.serve(CHAT, chat(turns.toArray(String[]::new))))
                            .isEqualTo(home);
                }
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {CHAT, COMPLETIONS})
    void f1ConcurrentRequestsSharingASystemPromptUseBothRanks(String path) throws Exception {
        try (var picker = new TestPicker(2, THREE_SCORERS)) {
            picker.awaitScrapes();

            hold(picker, path, IntStream.range(0, 32).mapToObj(i -> "You are helpful. ".repeat(500) + i));

            assertThat(picker.inFlight()).containsExactlyInAnyOrder(20, 12);
        }
    }

    @Test
    void f2BurstOnFrozenMetricsIsSharedEvenly() throws Exception {
        try (var picker = new TestPicker(4, THREE_SCORERS)) {
            picker.awaitScrapes();

            hold(picker, COMPLETIONS, unrelated(100));

            assertThat(picker.inFlight()).containsExactly(25, 25, 25, 25);
        }
    }

    @Test
    void f4CancelledStreamsLeaveNoCountAndAFreshPodGetsOnlyItsShare(@TempDir Path folder) throws Exception {
        Path file = folder.resolve("endpoints.yaml");
        try (var first = new MockEngine("127.0.0.1");
                var fresh = new MockEngine("127.0.0.1")) {
            list(file, List.of(first));
            try (var picker = new TestPicker(0, "--endpoints-file=" + file)) {
                List<GatewayStream> streams = new ArrayList<>();
                for (int i = 0; i < 1000; i++) {
                    GatewayStream stream = picker.open().headers(COMPLETIONS).body(completion("a" + i), i % 3 > 0);
                    streams.add(
                            i % 3 == 2
                                    ? stream.responseHeaders(200, "text/event-stream")
                                            .responseBody("data: {", false)
                                    : stream);
                }
                eventually(() -> assertThat(picker.sum("llm_d_epp_extproc_streams_inflight"))
                        .isEqualTo(1000));
                eventually(() -> assertThat(picker.inFlight()).containsExactly(666));

                streams.forEach(GatewayStream::cancel);
                picker.awaitIdle();

                list(file, List.of(first, fresh));
                eventually(() -> assertThat(picker.endpoints()).hasSize(2));
                hold(picker, COMPLETIONS, unrelated(40));
                assertThat(picker.inFlight()).containsExactly(20, 20);
            }
        }
    }

    @Test
    void f5PodThatRejoinsWithStreamsOpenEndsAtZero(@TempDir Path folder) throws Exception {
        Path file = folder.resolve("endpoints.yaml");
        try (var engine = new MockEngine("127.0.0.1")) {
            list(file, List.of(engine));
            try (var picker = new TestPicker(0, "--endpoints-file=" + file)) {
                List<GatewayStream> before = hold(picker, COMPLETIONS, unrelated(10));
                list(file, List.of());
                eventually(() -> assertThat(
                                picker.metricsPage().lines().filter(line -> line.contains(engine.address.toString())))
                        .allMatch(line -> line.startsWith("llm_d_epp_inflight_")));
                list(file, List.of(engine));
                eventually(() -> assertThat(picker.endpoints()).hasSize(1));
                List<GatewayStream> after = hold(picker, COMPLETIONS, unrelated(3));

                for (GatewayStream stream : before) {
                    stream.finish();
                }
                assertThat(picker.inFlight()).containsExactly(3);
                after.forEach(GatewayStream::cancel);
                picker.awaitIdle();
            }
        }
    }

    @Test
    void defaultPolicyTellsSaltsToolsAndImagesApart() throws Exception {
        String template = """
                {"model":"m","cache_salt":"SALT","tools":[{"name":"TOOL"}],"messages":[{"role":"user","content":[
                {"type":"image_url","image_url":{"url":"data:,IMAGE"}},{"type":"text","text":"%s"}]}]}""".formatted("word ".repeat(2000));
        for (String part : List.of("SALT", "TOOL", "IMAGE")) {
            try (var picker = new TestPicker(2)) {
                int home = picker.serve(CHAT, template);

                assertThat(picker.serve(CHAT, template)).isEqualTo(home);
                assertThat(picker.serve(CHAT, template.replace(part, "other")))
                        .as(part)
                        .isNotEqualTo(home);
            }
        }
    }

    @Test
    void defaultPolicyCountsAPrefillUntilTheFirstChunk() throws Exception {
        try (var picker = new TestPicker(2)) {
            GatewayStream prefilling =
                    picker.post(COMPLETIONS, "{\"stream\":true,\"prompt\":\"" + "word ".repeat(20_000) + "\"}");
            int busy = picker.rankOf(prefilling.destination());
            prefilling.returnedBody();
            hold(picker, COMPLETIONS, Stream.of("a", "b", "c"));
            prefilling.responseHeaders(200, "text/event-stream").reply();
            assertThat(picker.serve(COMPLETIONS, completion("d"))).isNotEqualTo(busy);

            prefilling.responseBody("data: {}\n\n", false).reply();

            assertThat(picker.serve(COMPLETIONS, completion("e"))).isEqualTo(busy);
        }
    }
}
