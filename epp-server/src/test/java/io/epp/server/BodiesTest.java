package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;
import static io.epp.server.GatewayStream.COMPLETIONS;
import static io.epp.server.GatewayStream.completion;
import static io.epp.server.GatewayStream.setBy;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.envoyproxy.envoy.extensions.filters.http.ext_proc.v3.ProcessingMode.BodySendMode;
import io.envoyproxy.envoy.service.ext_proc.v3.ImmediateResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Large, strange and broken bodies, and the refusals that they get. */
class BodiesTest {
    private static void assertRefusal(ImmediateResponse refusal, int status, String droppedReason, String cause) {
        JsonNode error =
                JsonMapper.shared().readTree(refusal.getBody().toByteArray()).get("error");
        assertThat(refusal.getStatus().getCodeValue()).isEqualTo(status);
        assertThat(error.propertyNames()).containsExactly("message", "type", "param", "code");
        assertThat(error.get("message").asString()).contains(cause);
        assertThat(setBy(refusal.getHeaders()))
                .containsEntry("content-type", "application/json")
                .containsEntry("x-llm-d-request-dropped-reason", droppedReason);
    }

    @Test
    void f16ManyLongPromptsAtOnceAndOneMessageOver4MiBPassIntact() throws Exception {
        try (var picker = new TestPicker(2)) {
            List<String> bodies = new ArrayList<>();
            for (int i = 0; i < 150; i++) {
                bodies.add(completion((1000 + i + " ").repeat(44_000)));
            }
            bodies.add(completion("x".repeat(5 << 20)));
            List<GatewayStream> streams =
                    bodies.stream().map(body -> picker.post(COMPLETIONS, body)).toList();

            for (int i = 0; i < streams.size(); i++) {
                assertThat(picker.rankOf(streams.get(i).destination())).isNotNegative();
                assertThat(streams.get(i).returnedBody().equals(bodies.get(i)))
                        .as("body %d is intact", i)
                        .isTrue();
            }

            // The requests still run, but their bodies have been let go.
            eventually(() -> assertThat(picker.sum("epp_held_body_bytes")).isZero());
            assertThat(picker.sum("llm_d_epp_inflight_requests")).isEqualTo(151);
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            /v1/embeddings       | {"model":"m","input":[{"type":"image_url","image_url":{"url":"data:,x"}}]}
            /v1/chat/completions | {"model":7,"messages":"none"}
            /v1/completions      | [1, 2]
            /v2/rerank           | {"model":"m","query":"q"}
            /v2/rerank           | {"not json
            """)
    void f17UnknownShapeOrPathIsRoutedByLoadWithItsBytesIntact(String path, String body) throws Exception {
        try (var picker = new TestPicker(2)) {
            int busy =
                    picker.rankOf(picker.post(COMPLETIONS, completion("busy")).destination());

            GatewayStream stream = picker.open()
                    .headers(path, "content-type", "application/json")
                    .body(body, true);

            assertThat(stream.destination()).isEqualTo(picker.address(1 - busy));
            assertThat(stream.returnedBody()).isEqualTo(body);
            assertThat(picker.sum("epp_requests_without_prompt_total")).isOne();
        }
    }

    @Test
    void compressedBodyIsForwardedUnread() throws Exception {
        try (var picker = new TestPicker(1)) {
            GatewayStream stream =
                    picker.open().headers(CHAT, "content-encoding", "gzip").body("\u001f?", true);

            assertThat(stream.destination()).isEqualTo(picker.address(0));
            assertThat(stream.returnedBody()).isEqualTo("\u001f?");
        }
    }

    @Test
    void brokenJsonGets400AndLeavesOtherStreamsAlone() throws Exception {
        try (var picker = new TestPicker(1, "--max-json-depth=5")) {
            GatewayStream other = picker.open().headers(COMPLETIONS).body("{\"prompt\":", false);

            assertRefusal(
                    picker.post(CHAT + "/?a=b", "{\"messages\": [}").refusal(), 400, "rejected-bad-request", "JSON");
            assertRefusal(
                    picker.post(CHAT, "[".repeat(6) + "]".repeat(6)).refusal(),
                    400,
                    "rejected-bad-request",
                    "--max-json-depth");

            assertThat(other.body("\"a\"}", true).destination()).isEqualTo(picker.address(0));
            other.finish();
            assertThat(picker.sum("inference_objective_request_error_total", "BadRequest"))
                    .isEqualTo(2);
            picker.awaitIdle();
        }
    }

    @Test
    void bodyOverTheLimitGets413WhetherOrNotItsLengthWasDeclared() throws Exception {
        try (var picker = new TestPicker(1, "--max-body-size=1KiB")) {
            String atLimit = completion("x".repeat(1024 - completion("").length()));
            assertThat(picker.serve(COMPLETIONS, atLimit)).isZero();

            GatewayStream declared = picker.open().headers(COMPLETIONS, "content-length", "1025");
            GatewayStream chunked = picker.open()
                    .headers(COMPLETIONS)
                    .body(atLimit, false)
                    .body(" ", false)
                    .body(" ", true);

            assertRefusal(declared.refusal(), 413, "rejected-too-large", "1024 bytes (--max-body-size)");
            assertRefusal(chunked.refusal(), 413, "rejected-too-large", "1024 bytes (--max-body-size)");
            picker.awaitIdle();
        }
    }

    @Test
    void bodiesHeldAtOnceAreBoundedAndTheLimitLiftsWhenTheyGo() throws Exception {
        try (var picker = new TestPicker(1, "--max-held-bodies-size=1000")) {
            String body = completion("x".repeat(600));
            GatewayStream slow = picker.open().headers(COMPLETIONS).body(body, false);
            eventually(() -> assertThat(picker.sum("epp_held_body_bytes")).isPositive());

            ImmediateResponse refusal = picker.post(COMPLETIONS, body).refusal();

            assertRefusal(refusal, 503, "rejected-saturated", "--max-held-bodies-size");
            assertThat(setBy(refusal.getHeaders())).containsKey("retry-after");
            slow.cancel();
            picker.awaitIdle();
            assertThat(picker.serve(COMPLETIONS, body)).isZero();
        }
    }

    @Test
    void emptyPoolGets503WithAndWithoutABody(@TempDir Path folder) throws Exception {
        Path file = Files.writeString(folder.resolve("endpoints.yaml"), "endpoints: []");
        try (var picker = new TestPicker(0, "--endpoints-file=" + file)) {
            assertRefusal(
                    picker.post(COMPLETIONS, completion("a")).refusal(),
                    503,
                    "rejected-no-endpoints",
                    "no ready endpoints");
            assertRefusal(
                    picker.open().get("/v1/models").refusal(), 503, "rejected-no-endpoints", "no ready endpoints");
            assertThat(picker.sum("inference_extension_scheduler_attempts_total", "failure"))
                    .isEqualTo(2);
        }
    }

    @Test
    void bufferedBodyWithNoDeclaredLengthIsRefusedWhileItArrives() throws Exception {
        try (var picker = new TestPicker(1, "--max-body-size=2MiB")) {
            GatewayStream stream = picker.open().modes(BodySendMode.BUFFERED).headers(COMPLETIONS);
            stream.reply();

            stream.body("x".repeat(60 << 20), true);

            assertRefusal(stream.refusal(), 413, "rejected-too-large", "--max-body-size");
            picker.awaitIdle();
        }
    }
}
