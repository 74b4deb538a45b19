package io.epp.sim.pod;

import static io.epp.sim.pod.PodClient.CHAT;
import static io.epp.sim.pod.PodClient.MESSAGES;
import static io.epp.sim.pod.PodClient.RESPONSES;
import static io.epp.sim.pod.PodClient.json;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.sim.engine.EngineStats;
import java.io.IOException;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;

/** Two ranks behind one port, with an API key. */
class RoutesTest {
    private static final String RANK = "X-data-parallel-rank";
    private static final String ANY_API =
            "{'model':'m','max_tokens':1,'prompt':'Hi','input':'Hi','messages':[{'role':'user','content':'Hi'}]}";

    private final SimulatedPod pod = SimulatedPod.start(PodSettings.builder()
            .modelNames(List.of("m"))
            .adapters(List.of("sql"))
            .ranks(2)
            .onePort(true)
            .scaleOut(true)
            .apiKey("secret")
            .speed(1000)
            .build());
    private final PodClient stranger = new PodClient(pod.addresses().get(0));
    private final PodClient client = stranger.with("authorization", "bearer secret");

    RoutesTest() throws IOException {}

    @AfterEach
    void stop() {
        pod.close();
    }

    @ParameterizedTest
    @CsvSource({"CHAT, 1, 1111", "COMPLETIONS, 1, 1111", "MESSAGES, 1, 1111", "RESPONSES, 1, 0101", "CHAT, one, 0101"})
    void headerChoosesTheRankExceptForResponses(GenerationApi api, String header, String ranks) throws Exception {
        List<String> served = new ArrayList<>();
        for (int i = 0; i < ranks.length(); i++) {
            served.addAll(client.with(RANK, header)
                    .post(api.path(), ANY_API)
                    .headers()
                    .allValues(SimulatedPod.RANK_HEADER));
        }

        assertThat(String.join("", served)).isEqualTo(ranks);
        assertThat(pod.addresses()).hasSize(1);
        assertThat(pod.stats())
                .map(EngineStats::finished)
                .last()
                .isEqualTo(served.stream().filter("1"::equals).count());
    }

    @Test
    void rankOutOfRangeIsRefused() throws Exception {
        var response = client.with(RANK, "2").post(CHAT, ANY_API);

        assertThat(response.statusCode()).isEqualTo(400);
        assertThat(response.body()).contains("data_parallel_rank 2 is out of range [0, 2)");
    }

    @Test
    void keyGuardsOnlyTheVersionedRoutes() throws Exception {
        for (String path : List.of(CHAT, CHAT + "/render", MESSAGES, RESPONSES, Routes.COUNT_TOKENS)) {
            assertThat(stranger.post(path, ANY_API).body()).isEqualTo("{\"error\":\"Unauthorized\"}");
            client.ok(path, ANY_API);
        }
        for (PodClient wrong : List.of(
                stranger, stranger.with("authorization", "Bearer other"), stranger.with("x-api-key", "secret"))) {
            assertThat(wrong.get("/v1/models").statusCode()).isEqualTo(401);
        }
        for (String path : List.of("/health", "/metrics", "/kv_event_sources")) {
            assertThat(stranger.get(path).statusCode()).isEqualTo(200);
        }
        stranger.ok("/tokenize", ANY_API);
    }

    @Test
    void trailingSlashIsRedirectedToTheRequestsHost() throws Exception {
        try (var socket = new Socket(client.address().ip(), client.address().port())) {
            String request = "POST /tokenize/?a=1 HTTP/1.1\r\nhost: gateway.test\r\nconnection: close\r\n\r\n";
            socket.getOutputStream().write(request.getBytes(UTF_8));

            assertThat(new String(socket.getInputStream().readAllBytes(), UTF_8))
                    .startsWith("HTTP/1.1 307")
                    .contains("location: http://gateway.test/tokenize?a=1\r\n");
        }
        assertThat(client.get("/").statusCode()).isEqualTo(404);
    }

    @Test
    void adapterHasAParentAndNoContextLength() throws Exception {
        JsonNode adapter = json(client.get("/v1/models").body()).at("/data/1");

        assertThat(adapter.path("id").stringValue()).isEqualTo("sql");
        assertThat(adapter.path("parent").stringValue()).isEqualTo("m");
        assertThat(adapter.path("root").stringValue()).isEqualTo("/adapters/sql");
        assertThat(adapter.path("max_model_len").isNull()).isTrue();
    }

    @Test
    void messagesAreRefusedInAnthropicsShape() throws Exception {
        JsonNode body =
                json(client.post(MESSAGES, ANY_API.replace("'m'", "'other'")).body());

        assertThat(body.path("type").stringValue()).isEqualTo("error");
        assertThat(body.at("/error/type").stringValue()).isEqualTo("NotFoundError");
    }

    @Test
    void storedResponseIsNeitherFoundNorRendered() throws Exception {
        String followUp = "{'input':'Hi','previous_response_id':'resp_1'}";

        assertThat(client.post(RESPONSES, followUp).statusCode()).isEqualTo(404);
        assertThat(client.post(RESPONSES + "/render", followUp).statusCode()).isEqualTo(400);
    }
}
