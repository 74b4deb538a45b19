package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;
import static io.epp.server.GatewayStream.chat;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.net.InetAddress;
import java.net.Socket;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class DebugRoutesTest {
    private static JsonNode get(TestPicker picker, String path) throws Exception {
        return JsonMapper.shared()
                .readTree(new HttpCaller(picker.server.metricsPort()).get(path).body());
    }

    @Test
    void decisionExplainsThePickAndThenItsOutcome() throws Exception {
        List<MockEngine> engines = TestPicker.engines(12);
        IntStream.range(0, 12).forEach(rank -> engines.get(rank).metrics = MockEngine.page(11 - rank, ""));
        String config = TestPicker.config(
                "{type: low-queue-filter, parameters: {threshold: 10}}, {type: queue-scorer}, {type: prefix-cache-scorer}");
        try (var picker = new TestPicker(engines, config)) {
            picker.awaitScrapes();
            String body = chat("secret ".repeat(1000));
            picker.serve(CHAT, body);
            GatewayStream stream =
                    picker.open().headers(CHAT, "x-request-id", "a b&c").body(body, true);
            stream.destination();
            String route = "/debug/decisions?requestId=a%20b%26c";
            assertThat(get(picker, route).at("/decisions/0/outcome/ended").asBoolean())
                    .isFalse();
            stream.responseHeaders(200, "application/json")
                    .responseBody(
                            "{\"usage\":{\"prompt_tokens\":1002,\"prompt_tokens_details\":{\"cached_tokens\":992}}}",
                            true)
                    .finish();

            JsonNode decisions = get(picker, route).get("decisions");
            JsonNode profile = decisions.at("/0/profiles/0");
            assertThat(decisions).hasSize(1);
            assertThat(decisions.toString()).doesNotContain("secret");
            assertThat(decisions.at("/0/winner/address").asString()).isEqualTo(picker.address(11));
            assertThat(profile.at("/filters/0/dropped").findValuesAsString("address"))
                    .containsExactly(picker.address(0));
            assertThat(profile.get("candidateCount").asInt()).isEqualTo(11);
            assertThat(profile.get("candidates").findValuesAsString("address"))
                    .isEqualTo(IntStream.range(0, 8)
                            .mapToObj(i -> picker.address(11 - i))
                            .toList());
            assertThat(profile.at("/candidates/2/scores/0"))
                    .hasToString(
                            "{\"scorer\":\"queue-scorer\",\"input\":{\"waiting\":2.0},\"score\":0.8,\"weight\":1.0}");
            assertThat(decisions.at("/0/outcome").toString())
                    .contains("\"predictedCachedTokens\":1751", "\"actualCachedTokens\":992", "\"status\":200");
            assertThat(get(picker, "/debug/endpoints").at("/endpoints/11").toString())
                    .contains(
                            "\"requests\":2",
                            "\"cachedTokens\":992",
                            "\"health\":\"ok\"",
                            "\"kv_usage\":{\"state\":\"absent\",\"value\":null}");
        }
    }

    @Test
    void ringIsBoundedAndKeepsRefusals() throws Exception {
        try (var picker = new TestPicker(1)) {
            for (int i = 0; i < 1010; i++) {
                picker.open().get("/v1/models", "x-request-id", "id-" + i).finish();
            }
            picker.post(CHAT, "{\"secret").finish();

            JsonNode all = get(picker, "/debug/decisions?limit=5000").get("decisions");
            assertThat(all).hasSize(1000);
            assertThat(all.at("/0/outcome").toString())
                    .contains("400", "truncated")
                    .doesNotContain("secret");
            assertThat(all.at("/999/requestId").asString()).isEqualTo("id-11");
            assertThat(new HttpCaller(picker.server.metricsPort())
                            .get("/debug/decisions?limit=x")
                            .statusCode())
                    .isEqualTo(400);
        }
    }

    @Test
    void decisionsAreFoundByIdAndByPartOfANameAndABadIdIsRefused() throws Exception {
        try (var picker = new TestPicker(1)) {
            for (String id : List.of("first", "second", "second")) {
                picker.open().get("/v1/models", "x-request-id", id).finish();
            }

            assertThat(get(picker, "/debug/decisions?id=0&id=2").findValuesAsString("id"))
                    .containsExactlyInAnyOrder("0", "2");
            assertThat(get(picker, "/debug/decisions?search=ECO").findValuesAsString("id"))
                    .containsExactlyInAnyOrder("1", "2");
            assertThat(get(picker, "/debug/decisions?search=" + picker.address(0))
                            .get("decisions"))
                    .hasSize(3);
            assertThat(get(picker, "/debug/decisions?requestId=sec").get("decisions"))
                    .isEmpty();
            assertThat(new HttpCaller(picker.server.metricsPort())
                            .get("/debug/decisions?id=x")
                            .body())
                    .contains("id must be a whole number");
        }
    }

    @ParameterizedTest
    @CsvSource({
        "127.0.0.1, localhost:1, /, false, 200",
        "127.0.0.6, localhost, /, false, 403",
        "127.0.0.6, localhost, /debug/endpoints, false, 403",
        "127.0.0.1, rebound.example, /debug/decisions, false, 403",
        "127.0.0.6, epp, /metrics, false, 200",
        "127.0.0.6, epp, /debug/checks, true, 200"
    })
    void withoutTokenAuthOnlyThisHostIsAnswered(String from, String host, String path, boolean open, int status)
            throws Exception {
        try (var picker = new TestPicker(1, "--open-debug-routes=" + open);
                var socket = new Socket("127.0.0.1", picker.server.metricsPort(), InetAddress.getByName(from), 0)) {
            socket.getOutputStream().write(("GET " + path + " HTTP/1.1\r\nhost: " + host + "\r\n\r\n").getBytes(UTF_8));

            assertThat(socket.getInputStream().readNBytes(12)).asString().isEqualTo("HTTP/1.1 " + status);
        }
    }
}
