package io.epp.sim.pod;

import static io.epp.sim.pod.PodClient.CHAT;
import static io.epp.sim.pod.PodClient.json;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.sim.engine.EngineModel;
import io.epp.sim.events.EventSettings;
import io.epp.testing.Captures;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** Compares the replies that generate nothing with those of real vLLM. */
class CapturedRepliesTest {
    private static final JsonNode TOKENIZED = json(Captures.text("tokenize-vs-engine.json"));

    private static SimulatedPod pod;
    private static PodClient client;

    @BeforeAll
    static void start() throws IOException {
        pod = SimulatedPod.start(likeCaptured().scaleOut(true).build());
        client = new PodClient(pod.addresses().get(0));
    }

    @AfterAll
    static void stop() {
        pod.close();
    }

    @Test
    void modelList() throws Exception {
        String volatileFields = "\"(created\":\\d+|root\":\"[^\"]+\"|id\":\"modelperm-[^\"]+\"),";
        String list = client.get("/v1/models").body();

        assertThat(list.replaceAll(volatileFields, "~"))
                .isEqualTo(Captures.text("models.json").strip().replaceAll(volatileFields, "~"));
        assertThat(json(list).findValuesAsString("root")).containsExactly("/models/smol", "/models/smol");
    }

    @TestFactory
    Stream<DynamicTest> tokenizeAgreesWithChatWhereTheRealOneDoes() {
        return TOKENIZED
                .propertyStream()
                .filter(shape -> shape.getValue().has("request"))
                .map(shape -> DynamicTest.dynamicTest(shape.getKey(), () -> assertTokenizedAlike(shape.getValue())));
    }

    @ParameterizedTest
    @EnumSource(value = GenerationApi.class, mode = EnumSource.Mode.EXCLUDE, names = "COMPLETIONS")
    void renderedRequest(GenerationApi api) throws Exception {
        JsonNode real = json(Captures.text("render-chat.json"));

        var reply = (ObjectNode) client.ok(
                api.path() + "/render",
                "{'model':'smol','max_tokens':1,'input':'Hi','messages':[{'role':'user','content':'Hi'}]}");

        assertThat(reply.propertyNames()).containsExactlyElementsOf(real.propertyNames());
        assertThat(reply.at("/sampling_params/max_tokens").isInt()).isTrue();
        List<String> own = List.of("request_id", "token_ids", "sampling_params");
        assertThat(reply.without(own)).isEqualTo(((ObjectNode) real).without(own));
    }

    @ParameterizedTest
    @EnumSource
    void renderingIsOffByDefault(GenerationApi api) throws Exception {
        JsonNode real = TOKENIZED.path("render_without_enable_scale_out");
        try (var plain = SimulatedPod.start(likeCaptured().build())) {
            var response = new PodClient(plain.addresses().get(0)).post(api.path() + "/render", "{}");

            assertThat(response.statusCode()).isEqualTo(real.path("status").intValue());
            assertThat(json(response.body())).isEqualTo(real.path("body"));
        }
    }

    @ParameterizedTest
    @CsvSource({"1, kv_event_sources.json, 21557, 21657", "2, kv_event_sources-dp2.json, 21567, 21667"})
    void eventSources(int ranks, String capture, int realPort, int realReplayPort) throws Exception {
        var settings = likeCaptured().ranks(ranks).onePort(true);
        try (var publishing = SimulatedPod.start(
                settings.events(EventSettings.bind(0).withReplay(0)).build())) {
            String sources = new PodClient(publishing.addresses().get(0))
                    .get("/kv_event_sources")
                    .body();

            String real = Captures.text(capture).strip();
            for (int rank = 0; rank < ranks; rank++) {
                real = real.replace(
                                ":" + (realPort + rank),
                                ":~" + (publishing.events().port() + rank))
                        .replace(
                                ":" + (realReplayPort + rank),
                                ":~" + (publishing.events().replayPort() + rank));
            }
            assertThat(sources).isEqualTo(real.replace("~", ""));
        }
        assertThat(client.get("/kv_event_sources").body()).isEqualTo("{}");
    }

    /** A field must change the tokens of each route if, and only if, it changed those of the real route. */
    private static void assertTokenizedAlike(JsonNode real) throws Exception {
        JsonNode realPlain = TOKENIZED.at("/plain/engine_prompt_token_ids");
        JsonNode plain = client.ok("/tokenize", TOKENIZED.at("/plain/request").toString())
                .path("tokens");
        String request = real.path("request").toString();

        JsonNode reply = client.ok("/tokenize", request);
        JsonNode rendered = client.ok(CHAT + "/render", request).path("token_ids");

        assertThat(reply.propertyNames())
                .containsExactlyElementsOf(real.path("tokenize_reply").propertyNames());
        assertThat(reply.path("max_model_len")).isEqualTo(real.at("/tokenize_reply/max_model_len"));
        assertThat(reply.path("tokens").equals(rendered))
                .isEqualTo(real.path("same").booleanValue());
        assertThat(reply.path("tokens").equals(plain))
                .isEqualTo(real.at("/tokenize_reply/tokens").equals(realPlain));
        assertThat(rendered.equals(plain))
                .isEqualTo(real.path("engine_prompt_token_ids").equals(realPlain));
        assertThat(client.ok(CHAT, request).at("/usage/prompt_tokens").intValue())
                .isEqualTo(rendered.size());
    }

    private static PodSettings.Builder likeCaptured() {
        return PodSettings.builder()
                .modelNames(List.of("smol", "smol-alias"))
                .engineModel(EngineModel.DENSE_8B.withKvTokens(4096))
                .speed(1000);
    }
}
