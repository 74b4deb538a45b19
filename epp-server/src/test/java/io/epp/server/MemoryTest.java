package io.epp.server;

import static io.epp.server.GatewayStream.COMPLETIONS;
import static io.epp.server.GatewayStream.completion;
import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.net.Socket;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What the memory budget refuses, and that the rest goes on. The test's heap of 1 GiB decides the shares. */
class MemoryTest {
    private static final String FLOW_CONTROL = "--config-text={apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, "
            + "featureGates: [flowControl], flowControl: {maxBytes: 10Gi}, plugins: [{type: queue-scorer}]}";

    @Test
    void uploadThatStallsLosesItsPlaceAtBothFronts() throws Exception {
        try (var picker = new TestPicker(1, "--http-port=0", "--upload-timeout=100ms")) {
            GatewayStream stream = picker.open().headers(COMPLETIONS).body("{", false);
            String whole = HttpCaller.rawChat(GatewayStream.chat("Hello"), "");

            assertThat(stream.refusal().getStatus().getCodeValue()).isEqualTo(408);
            try (Socket client = new HttpCaller(picker.server.httpPort()).raw(whole.substring(0, whole.length() - 5))) {
                assertThat(client.getInputStream().readNBytes(12))
                        .asString(UTF_8)
                        .isEqualTo("HTTP/1.1 408");
            }
            picker.awaitIdle();
            eventually(() ->
                    assertThat(picker.sum("epp_memory_used_bytes", "streams")).isZero());
        }
    }

    @Test
    void uploadsThatQueuePastTheirShareAreRefusedAndAnAnswerGoesOn() throws Exception {
        try (var picker = new TestPicker(1, FLOW_CONTROL)) {
            GatewayStream bystander = picker.post(COMPLETIONS, completion("a"));
            bystander.destination();
            bystander.returnedBody();
            picker.engines.get(0).metrics = MockEngine.page(50, "");
            eventually(() ->
                    assertThat(picker.sum("llm_d_epp_per_endpoint_queue_size")).isEqualTo(50));

            List<GatewayStream> uploads = Stream.generate(() -> picker.open()
                            .headers("/v1/audio/transcriptions", "content-type", "multipart/form-data; boundary=b"))
                    .limit(500)
                    .toList();

            var refusal = uploads.get(499).refusal();
            assertThat(refusal.getStatus().getCodeValue()).isEqualTo(503);
            assertThat(GatewayStream.setBy(refusal.getHeaders())).containsKey("retry-after");
            assertThat(picker.sum("epp_memory_used_bytes", "unread"))
                    .isBetween(1.0, picker.sum("epp_memory_limit_bytes", "unread"));
            assertThat(bystander
                            .responseHeaders(200, "")
                            .responseBody("x".repeat(500_000), true)
                            .finish())
                    .hasSize(10);
            uploads.subList(0, 499).forEach(GatewayStream::cancel);
            picker.awaitIdle();
        }
    }

    @Test
    void headThatNeverEndsIsCounted() throws Exception {
        try (var picker = new TestPicker(1, "--http-port=0")) {
            try (Socket unused =
                    new HttpCaller(picker.server.httpPort()).raw("GET / HTTP/1.1\r\nx: " + "a".repeat(60_000))) {
                eventually(() -> assertThat(picker.sum("epp_memory_used_bytes", "streams"))
                        .isGreaterThan(120_000));
            }
            eventually(() ->
                    assertThat(picker.sum("epp_memory_used_bytes", "streams")).isZero());
        }
    }

    @Test
    void largeSplitBodyReachesBothLegsWhole(@TempDir Path folder) throws Exception {
        try (var prefill = new MockEngine("127.0.0.1");
                var decode = new MockEngine("127.0.0.1");
                var rig =
                        new SplitRig(folder, SplitRig.Way.FRONT, "nixlv2", List.of(prefill.address), decode.address)) {
            prefill.answer = exchange -> MockEngine.send(exchange, "{\"kv_transfer_params\":{\"a\":1}}");
            String text = "word ".repeat(700_000);

            assertThat(rig.caller
                            .chat("{\"bootstrap_room\":1,"
                                    + GatewayStream.chat(text).substring(1))
                            .statusCode())
                    .isEqualTo(200);

            assertThat(prefill.last()
                            .json()
                            .at("/messages/0/content")
                            .asString()
                            .equals(text))
                    .isTrue();
            assertThat(decode.last()
                            .text()
                            .equals(GatewayStream.chat(text).replaceAll("}$", ",\"kv_transfer_params\":{\"a\":1}}")))
                    .isTrue();
            rig.awaitIdle();
        }
    }

    @Test
    void uploadThatNeverBeginsLosesItsPlaceAtBothFronts() throws Exception {
        try (var picker = new TestPicker(1, "--http-port=0", "--upload-timeout=100ms");
                Socket client = new HttpCaller(picker.server.httpPort())
                        .raw("POST /v1/completions HTTP/1.1\r\ncontent-length: 9\r\n\r\n")) {
            assertThat(picker.open().headers(COMPLETIONS).refusal().getStatus().getCodeValue())
                    .isEqualTo(408);
            assertThat(client.getInputStream().readNBytes(12)).asString(UTF_8).isEqualTo("HTTP/1.1 408");
        }
    }

    @Test
    void headOfManyShortLinesCountsForItsLinesUpToALimit() throws Exception {
        try (var picker = new TestPicker(1, "--http-port=0")) {
            var front = new HttpCaller(picker.server.httpPort());
            try (Socket unused = front.raw("GET / HTTP/1.1\r\n" + "a:b\r\n".repeat(900))) {
                eventually(() -> assertThat(picker.sum("epp_memory_used_bytes", "streams"))
                        .isGreaterThan(900 * 150));
            }

            assertThat(front.converse("GET / HTTP/1.1\r\n" + "a:b\r\n".repeat(2000)))
                    .contains("HTTP/1.1 400", "1000 headers");
        }
    }
}
