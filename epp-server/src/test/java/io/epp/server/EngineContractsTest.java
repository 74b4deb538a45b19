package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;
import static io.epp.server.GatewayStream.chat;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.server.cli.ServerOptions;
import io.epp.server.process.PickerServer;
import io.epp.server.support.Closer;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import io.epp.testing.Captures;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** What engines and their clients expect of the picker, where the two APIs or the engines differ. */
class EngineContractsTest {
    private static final String TEXT = "Tell me about ranks. ".repeat(200);

    private final Closer closer = new Closer();
    private TestPicker picker;
    private HttpCaller front;

    @AfterEach
    void stop() {
        closer.close();
    }

    private MockEngine start(String... flags) throws Exception {
        picker = closer.own(new TestPicker(
                1, Stream.concat(Stream.of("--http-port=0"), Stream.of(flags)).toArray(String[]::new)));
        front = new HttpCaller(picker.server.httpPort());
        return picker.engines.get(0);
    }

    private void start(PodSettings.Builder settings, String flag) throws Exception {
        var pod = closer.own(SimulatedPod.start(settings.speed(1000).build()));
        String endpoints =
                pod.addresses().stream().map(Address::toString).distinct().collect(Collectors.joining(","));
        picker = closer.own(new TestPicker(0, "--http-port=0", "--endpoints=" + endpoints, flag));
        front = new HttpCaller(picker.server.httpPort());
    }

    private JsonNode debug(String route) throws Exception {
        return JsonMapper.shared()
                .readTree(new HttpCaller(picker.server.metricsPort())
                        .get("/debug/" + route)
                        .body());
    }

    private JsonNode lastDecision() throws Exception {
        return debug("decisions").at("/decisions/0");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "x-llm-d-prefiller-host-port", "x-llm-d-encoder-hosts-ports", "x-llm-d-kv-cache-source-host-port",
                "x-llm-d-kv-cache-prefill-p2p-host-port", "x-kv-cache-source-p2p-host-port",
                        "x-llm-d-data-parallel-host-port",
                "x-llm-d-pin-host-port", "x-override-bootstrap-host", "X-Override-Routed-Dp-Rank"
            })
    void steeringHeaderIsRemovedOnBothWaysInButAPriorityStays(String name) throws Exception {
        MockEngine engine = start();

        front.chat("{}", name, "1", "x-vllm-priority", "3");

        assertThat(engine.last().headers().containsKey(name)).isFalse();
        assertThat(engine.last().headers().getFirst("x-vllm-priority")).isEqualTo("3");
        assertThat(picker.open()
                        .get("/v1/models", name, "1", "x-override-priority", "3")
                        .headerChanges()
                        .getRemoveHeadersList())
                .containsExactly(name.toLowerCase(Locale.ROOT));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --pass-steering-fields=false | {"prompt":"a" }
            --pass-steering-fields       | {"routed_dp_rank":1,"prompt":"a" }
            """)
    void steeringFieldIsRemovedOnBothWaysInUnlessCallersAreTrusted(String flag, String expected) throws Exception {
        MockEngine engine = start(flag);
        String body = "{\"routed_dp_rank\":1,\"prompt\":\"a\" }";

        front.post("/generate", body);
        GatewayStream stream = picker.post("/generate", body);

        assertThat(engine.last().text()).isEqualTo(expected);
        assertThat(GatewayStream.setBy(stream.headerChanges())).containsEntry("content-length", "" + expected.length());
        assertThat(stream.returnedBody()).isEqualTo(expected);
        assertThat(picker.sum("epp_steering_fields_dropped_total")).isEqualTo(expected.equals(body) ? 0 : 2);
    }

    @ParameterizedTest
    @CsvSource({
        "/v1/completions, content-encoding, utf-8",
        "/v1/completions, content-encoding, gzip",
        "/v1/completions, upgrade, websocket",
        "/invocations, content-type, application/JSON"
    })
    void noHeaderHidesASteeringField(String path, String name, String value) throws Exception {
        MockEngine engine = start();
        String body = "{\"routed_dp_rank\":1,\"a\":1}";

        front.converse("POST " + path + " HTTP/1.1\r\nconnection: close\r\n" + name + ": " + value
                + "\r\ncontent-length: " + body.length() + "\r\n\r\n" + body);

        assertThat(engine.last().text()).isEqualTo("{\"a\":1}");
    }

    @Test
    void objectInUtf16IsRefusedOnAnyPath() throws Exception {
        MockEngine engine = start();

        for (Charset wide : List.of(StandardCharsets.UTF_16BE, StandardCharsets.UTF_16LE)) {
            String body = new String(" {\"routed_dp_rank\":1}".getBytes(wide), StandardCharsets.UTF_8);
            assertThat(front.post("/invocations", body).statusCode()).isEqualTo(400);
        }
        assertThat(engine.seen).isEmpty();
    }

    @Test
    void refusalOnMessagesHasAnthropicsForm() throws Exception {
        start("--max-body-size=100");
        String large = chat(TEXT);

        for (String body : List.of(
                front.post("/v1/messages?beta=true", large).body(),
                picker.post("/v1/messages", large).refusal().getBody().toStringUtf8())) {
            JsonNode error = JsonMapper.shared().readTree(body);
            assertThat(error.get("type").asString()).isEqualTo("error");
            assertThat(error.at("/error/type").asString()).isEqualTo("request_too_large");
            assertThat(error.at("/error/code").asString()).isEqualTo("PayloadTooLarge");
        }
        assertThat(front.chat(large).body()).startsWith("{\"error\":");
    }

    @Test
    void enginesRedirectLeadsBackToTheFrontAndAWholeUrlIsATarget() throws Exception {
        start(PodSettings.builder().modelNames(List.of("m")), "--preflight=off");

        assertThat(front.post(CHAT + "/", chat("Hello")).headers().firstValue("location"))
                .hasValue("http://127.0.0.1:" + front.port() + CHAT);
        assertThat(front.converse(HttpCaller.rawChat(chat("Hello"), "connection: close\r\n")
                        .replace("POST ", "POST http://pool.test:80")))
                .startsWith("HTTP/1.1 200");
    }

    @Test
    void prefillEndsAndTheFirstTokenIsTimedAtTheFirstOutput() throws Exception {
        start();
        String[] events = Captures.text("responses.sse").split("(?=event: response.output_text.delta)", 2);
        GatewayStream stream = picker.post("/v1/responses", "{\"stream\":true,\"input\":\"" + TEXT + "\"}");
        stream.destination();
        stream.returnedBody();
        stream.responseHeaders(200, "text/event-stream").reply();

        stream.responseBody(": keep-alive\n\n" + events[0], false).reply();
        assertThat(picker.sum("llm_d_epp_request_ttft_seconds_count")).isZero();
        picker.clock.advance(Duration.ofSeconds(3));
        stream.responseBody(events[1], true).finish();

        assertThat(picker.sum("llm_d_epp_request_ttft_seconds_sum")).isEqualTo(3);
    }

    @Test
    void aliasesShareACacheAndAnAdapterHasItsOwn() throws Exception {
        start(
                PodSettings.builder().ranks(3).modelNames(List.of("m", "alias")).adapters(List.of("sql")),
                "--preflight=off");
        eventually(() -> assertThat(debug("endpoints").findValues("models")).hasSize(3));
        assertThat(debug("endpoints").at("/endpoints/0/models/0/contextLength").asInt())
                .isEqualTo(131_072);
        assertThat(debug("endpoints").at("/endpoints/0/models/2/adapterOf").asString())
                .isEqualTo("m");
        front.chat(chat(TEXT));

        front.chat(chat(TEXT).replace("\"m\"", "\"alias\""));
        assertThat(lastDecision().at("/outcome/predictedCachedTokens").asInt()).isGreaterThan(1000);
        front.chat(chat(TEXT).replace("\"m\"", "\"sql\""));
        assertThat(lastDecision().at("/outcome/predictedCachedTokens").asInt()).isZero();
    }

    @Test
    void engineThatWantsAKeyForItsListIsNamed() throws Exception {
        var pod = closer.own(
                SimulatedPod.start(PodSettings.builder().apiKey("secret").build()));
        for (Map<String, String> environment : List.of(Map.<String, String>of(), Map.of("VLLM_API_KEY", "secret"))) {
            ServerOptions options = ServerOptions.of(
                    environment,
                    Stream.concat(
                                    TestPicker.LOOPBACK.stream(),
                                    Stream.of(
                                            "--preflight=warn",
                                            "--metrics-endpoint-auth=false",
                                            "--endpoints=" + pod.addresses().get(0)))
                            .toArray(String[]::new));
            var status = new HttpCaller(
                    closer.own(new PickerServer(options.settings(), Clock.SYSTEM, new SplittableRandom(1)))
                            .metricsPort());

            eventually(() -> assertThat(status.get(environment.isEmpty() ? "/debug/checks" : "/debug/endpoints")
                            .body())
                    .contains(environment.isEmpty() ? "VLLM_API_KEY" : "contextLength")
                    .doesNotContain("secret"));
        }
    }

    @Test
    void requestWhoseRankTheEngineChoosesIsSpreadAndCreditsNoRank() throws Exception {
        start(PodSettings.builder().ranks(2).onePort(true).modelNames(List.of("m")), "--split-engine-ranks");
        eventually(() -> assertThat(picker.endpoints()).hasSize(2));
        picker.awaitScrapes();
        String responses = "{\"model\":\"m\",\"input\":\"" + TEXT + "\"}";

        for (int i = 0; i < 4; i++) {
            picker.post("/v1/responses", responses).destination();
        }
        assertThat(picker.inFlight()).containsExactly(2, 2);
        assertThat(lastDecision().get("rankIsGuessed").asBoolean()).isTrue();
        assertThat(lastDecision().at("/outcome/predictedCachedTokens").asInt()).isZero();

        front.chat(chat(TEXT));
        assertThat(lastDecision().get("rankIsGuessed").asBoolean()).isFalse();
        assertThat(lastDecision().at("/outcome/predictedCachedTokens").asInt()).isZero();
    }
}
