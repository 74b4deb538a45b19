package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;
import static io.epp.server.GatewayStream.COMPLETIONS;
import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import com.sun.net.httpserver.HttpExchange;
import io.epp.server.support.Closer;
import io.epp.testing.CapturedLog;
import io.epp.testing.Captures;
import java.io.IOException;
import java.net.http.HttpResponse;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** The same requests through real Envoy and through the front, which must leave the same record. */
class FrontParityTest {
    private static final String TEXT = "Tell me about ranks. ".repeat(200);

    private record Call(String path, String body) {}

    private record Trail(List<String> answers, List<JsonNode> decisions, List<String> series, List<String> log) {}

    private static final List<Call> CALLS = List.of(
            new Call(CHAT, GatewayStream.chat(TEXT)),
            new Call(
                    CHAT,
                    "{\"stream\":true,"
                            + GatewayStream.chat(TEXT, "Yes.", "More?").substring(1)),
            new Call(COMPLETIONS, "{\"model\":\"other\",\"prompt\":[\"a\",\"b\"],\"routed_dp_rank\":1}"),
            new Call(
                    "/v1/messages",
                    "{\"stream\":true,"
                            + GatewayStream.chat("An agent. " + TEXT).substring(1)),
            new Call("/v1/responses", "{\"model\":\"m\",\"stream\":true,\"input\":\"" + TEXT + "\"}"),
            new Call("/v1/embeddings", "{\"model\":\"missing\",\"input\":\"a\"}"),
            new Call("/v1/messages", "{\"model\":"),
            new Call("/unknown", "no JSON"));

    private static void answer(HttpExchange exchange, String asked) throws IOException {
        if (!asked.contains("\"stream\"")) {
            MockEngine.send(
                    exchange,
                    asked.contains("missing") ? 404 : 200,
                    "{\"usage\":{\"prompt_tokens\":9,\"completion_tokens\":2}}");
            return;
        }
        String path = exchange.getRequestURI().getPath();
        exchange.getResponseHeaders().set("content-type", "text/event-stream");
        MockEngine.send(
                exchange, Captures.text((path.equals(CHAT) ? "chat" : path.substring("/v1/".length())) + ".sse"));
    }

    private static Trail play(List<MockEngine> engines, boolean throughEnvoy) throws Exception {
        Logger requests = (Logger) LoggerFactory.getLogger("io.epp.server.request");
        try (var closer = new Closer()) {
            String endpoints =
                    engines.stream().map(engine -> engine.address.toString()).collect(Collectors.joining(","));
            TestPicker picker =
                    closer.own(new TestPicker(0, "--secure-serving", "--http-port=0", "--endpoints=" + endpoints));
            picker.awaitScrapes();
            var client = new HttpCaller(
                    throughEnvoy
                            ? closer.own(new Envoy(picker.server.grpcPort(), config -> config))
                                    .uri("/")
                                    .getPort()
                            : picker.server.httpPort());
            CapturedLog log = closer.own(new CapturedLog());
            requests.setLevel(Level.DEBUG);
            List<String> answers = new ArrayList<>();
            for (Call call : CALLS) {
                HttpResponse<String> answer = client.post(
                        call.path(),
                        call.body(),
                        "x-request-id",
                        "id" + answers.size(),
                        "x-llm-d-inference-fairness-id",
                        "tenant");
                answers.add(answer.statusCode() + " " + answer.body());
                picker.awaitIdle();
            }
            engines.forEach(engine -> engine.seen.forEach(seen -> answers.add(engine.address + " " + seen.text())));
            engines.forEach(engine -> engine.seen.clear());
            return new Trail(
                    answers,
                    decisionsOf(picker),
                    seriesOf(picker),
                    log.lines().stream()
                            .filter(line -> !line.contains("/v1/models"))
                            .toList());
        } finally {
            requests.setLevel(null);
        }
    }

    /** Without their times, and without the ids that Envoy replaces. */
    private static List<JsonNode> decisionsOf(TestPicker picker) throws Exception {
        String page = new HttpCaller(picker.server.metricsPort())
                .get("/debug/decisions")
                .body();
        return JsonMapper.shared()
                .readTree(page)
                .get("decisions")
                .valueStream()
                .<JsonNode>map(decision -> ((ObjectNode) decision).without(List.of("time", "requestId")))
                .toList();
    }

    /** The clock stands still, so durations compare too. How a response is cut into chunks does not. */
    private static List<String> seriesOf(TestPicker picker) throws IOException {
        return picker.metricsPage()
                .lines()
                .filter(line -> line.matches(
                        "(llm_d_epp_(request|response|scheduler|prefix)|epp_(requests|steering|split|usage)).*"))
                .filter(line -> !line.contains("_itl_"))
                .toList();
    }

    @Test
    void answersDecisionsLabelsAndLogsAreTheSame() throws Exception {
        try (var closer = new Closer()) {
            List<MockEngine> engines = TestPicker.engines(3);
            engines.forEach(engine -> closer.own(engine).answer =
                    exchange -> answer(exchange, engine.last().text()));

            Trail behindEnvoy = play(engines, true);
            Trail byFront = play(engines, false);

            assertThat(byFront.answers()).isEqualTo(behindEnvoy.answers());
            assertThat(byFront.decisions()).hasSameSizeAs(CALLS).isEqualTo(behindEnvoy.decisions());
            assertThat(byFront.series())
                    .anyMatch(line -> line.contains("tenant"))
                    .containsExactlyElementsOf(behindEnvoy.series());
            assertThat(byFront.log()).hasSizeGreaterThanOrEqualTo(CALLS.size()).isEqualTo(behindEnvoy.log());
        }
    }
}
