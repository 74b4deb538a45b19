package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;
import static io.epp.server.GatewayStream.chat;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.server.cli.EppCommand;
import io.epp.sim.workload.MooncakeTrace;
import io.epp.sim.workload.Text;
import io.epp.sim.workload.WorkloadRequest;
import io.epp.testing.ManualClock;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** From {@code --record-trace} to {@code epp replay}. */
class RecordingTest {
    @TempDir
    Path folder;

    private Path trace() {
        return folder.resolve("trace.jsonl");
    }

    /** Each prompt is a turn longer than the last, and the engine counts twice the estimate. */
    private void record(int requests, String... flags) throws Exception {
        try (var picker = new TestPicker(
                1,
                Stream.concat(Stream.of("--record-trace=" + trace()), Stream.of(flags))
                        .toArray(String[]::new))) {
            for (int turn = 1; turn <= requests; turn++) {
                picker.open()
                        .headers(
                                CHAT,
                                "x-llm-d-inference-fairness-id",
                                "secret@example.com",
                                "authorization",
                                "Bearer secret",
                                "x-llm-d-slo-tpot-ms",
                                "30")
                        .body(chat("secret, ".repeat(512 * turn)).replace("\"m\"", "\"secret-model\""), true)
                        .responseHeaders(200, "application/json")
                        .responseBody(
                                "{\"usage\":{\"prompt_tokens\":" + 2048 * turn + ",\"completion_tokens\":9}}", true)
                        .finish();
                picker.clock.advance(Duration.ofSeconds(2));
            }
        }
    }

    @Test
    void traceHasNoTextAndReplaysWithTheEnginesLengthsAndTheSameSharing() throws Exception {
        record(12);

        assertThat(Files.readString(trace())).doesNotContain("secret").hasLineCount(12);
        assertThat(Files.getPosixFilePermissions(trace())).isEqualTo(PosixFilePermissions.fromString("rw-------"));
        List<WorkloadRequest> read = MooncakeTrace.read(trace(), 100);
        assertThat(read.get(2))
                .extracting("arrivalNanos", "outputTokens", "streamed", "tpotTargetMillis")
                .containsExactly(4_000_000_000L, 9, false, 30L);
        assertThat(read.get(2).inputTokens()).isEqualTo(6144);
        assertThat(read)
                .extracting(WorkloadRequest::tenant)
                .containsOnly(read.get(0).tenant())
                .doesNotContain("");
        assertThat(read.get(2).prompt().passages())
                .startsWith(read.get(1).prompt().passages().subList(0, 8).toArray(Text.Passage[]::new));

        var out = new StringWriter();
        var err = new StringWriter();
        int status = EppCommand.commandLine()
                .setOut(new PrintWriter(out))
                .setErr(new PrintWriter(err, true))
                .execute(
                        "replay", "--trace=" + trace(), "--engines=1", "--policy=default,slo", "--max-model-len=21000");
        assertThat(status).isZero();
        assertThat(out.toString())
                .contains("(10 requests", "Engines needed for the trace's own 0.500 requests/s: default 1, slo 1.");
        assertThat(err.toString()).containsOnlyOnce("skipping 2 of the 12 requests");
    }

    @Test
    void restartContinuesACutFileUnderAnotherKey() throws Exception {
        record(1);
        Files.writeString(trace(), "{\"epp_trace\":2,\"time", StandardOpenOption.APPEND);
        assertThat(MooncakeTrace.read(trace(), 100)).hasSize(1);

        record(1);

        assertThat(MooncakeTrace.read(trace(), 100))
                .extracting(request -> request.prompt().passages().get(0).id())
                .hasSize(2)
                .doesNotHaveDuplicates();
    }

    @Test
    void recordingStopsAtItsSizeWithWholeLines() throws Exception {
        record(12, "--record-trace-max-size=2000");

        assertThat(Files.size(trace())).isBetween(500L, 2000L);
        assertThat(Files.readString(trace())).endsWith("]}\n");
    }

    @Test
    void otherFileIsLeftAlone() throws Exception {
        Files.writeString(trace(), "notes");

        assertThatThrownBy(() ->
                        TestPicker.start(new ManualClock(), "--endpoints=127.0.0.1:1", "--record-trace=" + trace()))
                .hasMessageContaining("is not a recorded trace");
        assertThat(trace()).hasContent("notes");
    }
}
