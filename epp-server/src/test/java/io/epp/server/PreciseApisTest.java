package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;
import static io.epp.server.GatewayStream.COMPLETIONS;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.sim.events.EventSettings;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.assertj.core.data.Offset;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Precise routing on each API, with engines whose tokenizer routes have vLLM's gaps. */
class PreciseApisTest {
    private static final String MESSAGES = "/v1/messages";
    private static final String RESPONSES = "/v1/responses";
    private static final String TOOLS =
            "\"tool_choice\":\"none\",\"tools\":[{\"type\":\"function\",\"function\":{\"name\":\"look\"}}],";

    @TempDir
    Path folder;

    private PublishingPool pool;

    @AfterEach
    void stop() {
        pool.close();
    }

    /** Waits for the model lists, because the picker judges a tokenizer anew once it knows the base model. */
    private void start(UnaryOperator<PodSettings.Builder> settings) throws Exception {
        startWithoutModelLists(settings);
        eventually(() -> assertThat(
                        JsonMapper.shared().readTree(debug("endpoints")).findValues("models"))
                .hasSize(4));
    }

    private void startWithoutModelLists(UnaryOperator<PodSettings.Builder> settings) throws Exception {
        String config = ConfigLoader.shippedText("precise.yaml")
                .replaceFirst(
                        "plugins:\n", "$0  - {type: token-producer, parameters: {maxWait: 1m, followUpWait: 1m}}\n");
        var pod = SimulatedPod.start(
                settings.apply(PublishingPool.pod(4, EventSettings.bind(0))).build());
        pool = new PublishingPool(folder, List.of(pod), "--config-text=" + config, "--http-port=0");
    }

    /** That turn of a conversation whose messages have token densities of their own. */
    private static String turn(String path, String fields, int conversation, int turn) {
        List<String> said = IntStream.range(0, 2 * turn + 1)
                .mapToObj(i -> (conversation + " says " + i + ". ").repeat(i == 0 ? 200 : 13))
                .toList();
        String messages = GatewayStream.chat(said.toArray(String[]::new)).substring(1);
        return "{" + fields + (path.equals(RESPONSES) ? "\"max_output_tokens\":1," : "\"max_tokens\":1,")
                + switch (path) {
                    case COMPLETIONS -> "\"model\":\"m\",\"prompt\":[\"" + String.join("", said) + "\"]}";
                    case RESPONSES -> messages.replace("\"messages\"", "\"input\"");
                    default -> messages;
                };
    }

    /** Serves it through the front, lets its events arrive and its credit expire, and gives its decision. */
    private JsonNode serve(String path, String body) throws Exception {
        double before = pool.picker.sum("epp_kv_events_total", "stored_events");
        var answer = new HttpCaller(pool.picker.server.httpPort()).post(path, body, "authorization", "Bearer secret");
        assertThat(answer.statusCode()).as(answer.body()).isEqualTo(200);
        eventually(() -> assertThat(pool.picker.sum("epp_kv_events_total", "stored_events"))
                .isGreaterThan(before));
        pool.picker.awaitIdle();
        pool.picker.clock.advance(Duration.ofSeconds(2));
        return JsonMapper.shared().readTree(debug("decisions")).at("/decisions/0");
    }

    private String debug(String route) throws Exception {
        pool.picker.server.watchdog().round();
        return new HttpCaller(pool.picker.server.metricsPort())
                .get("/debug/" + route)
                .body();
    }

    /** Gives the outcomes of the follow-ups, each of which must have stayed on its rank. */
    private List<JsonNode> converse(String path, String fields) throws Exception {
        List<JsonNode> outcomes = new ArrayList<>();
        Map<Integer, JsonNode> homes = new HashMap<>();
        for (int turn = 0; turn < 3; turn++) {
            for (int conversation = 0; conversation < 3; conversation++) {
                JsonNode decision = serve(path, turn(path, fields, conversation, turn));
                assertThat(decision.get("winner"))
                        .isEqualTo(homes.computeIfAbsent(conversation, first -> decision.get("winner")));
                if (turn > 0) {
                    outcomes.add(decision.get("outcome"));
                }
            }
        }
        return outcomes;
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            /v1/messages         | true  | ''
            /v1/responses        | true  | ''
            /v1/chat/completions | true  | "reasoning_effort":"low",
            /v1/chat/completions | false | "reasoning_effort":"low","documents":[{"text":"a"}],"chat_template_kwargs":{"a":1},
            /v1/completions      | false | ''
            """)
    void followUpsStayAndTheirCachedTokensArePredictedToABlock(String path, boolean renders, String fields)
            throws Exception {
        startWithoutModelLists(pod -> pod.scaleOut(renders).apiKey("secret"));

        assertThat(converse(path, fields))
                .allSatisfy(outcome -> assertThat(
                                outcome.get("predictedCachedTokens").asInt())
                        .isPositive()
                        .isCloseTo(outcome.get("actualCachedTokens").asInt(), Offset.offset(64)));
        assertThat(pool.picker.sum("epp_prefix_picks_total", "\"precise\"")).isGreaterThanOrEqualTo(6);
        assertThat(pool.picker.sum("epp_tokenizer_calls_total", "ok")).isEqualTo(9);
        assertThat(debug("checks")).doesNotContain("token_count", "render_route");
    }

    @Test
    void kindThatIsTokenizedWronglyStaysTogetherAndIsNamed() throws Exception {
        start(pod -> pod.excludeToolsWhenToolChoiceNone(true));

        assertThat(converse(CHAT, TOOLS))
                .allMatch(outcome -> outcome.get("actualCachedTokens").asInt() > 0);

        assertThat(debug("checks"))
                .contains("token_count", "/v1/chat/completions with tool_choice, tools", "--enable-scale-out");
        assertThat(pool.picker.sum("epp_check_failures", "token_count")).isOne();
        // A retest runs in the background, so it may or may not take the place of one lookup.
        double mismatched = pool.picker.sum("epp_token_lookups_total", "mismatched");
        assertThat(mismatched).isBetween(5.0, 6.0);
        assertThat(pool.picker.sum("epp_prefix_picks_total", "\"precise\"")).isZero();
        serve(CHAT, turn(CHAT, "", 7, 0));
        assertThat(pool.picker.sum("epp_token_lookups_total", "mismatched")).isEqualTo(mismatched);
    }

    @Test
    void withoutUsageAFieldThatTokenizeMissesStillLosesNoFollowUp() throws Exception {
        start(pod -> pod.excludeToolsWhenToolChoiceNone(true));

        serve(CHAT, turn(CHAT, TOOLS.replace("none", "required"), 9, 0));

        converse(CHAT, TOOLS + "\"stream\":true,");

        assertThat(pool.picker.sum("epp_prefix_picks_total", "unproven_tokens")).isGreaterThanOrEqualTo(6);
    }

    @Test
    void withoutUsageTokensFromTokenizeAreReliedOnOnlyOnceEventsHaveShownThem() throws Exception {
        start(pod -> pod);
        for (Address rank : pool.pods.get(0).addresses()) {
            pool.send(rank, CHAT, turn(CHAT, "", 9, 0));
        }
        eventually(() -> assertThat(pool.picker.sum("epp_kv_events_total", "stored_events"))
                .isEqualTo(4));

        // Nothing is sent on, so no event has these tokens, just as if they were wrong.
        Address first = pool.pick(CHAT, turn(CHAT, "", 0, 0));
        assertThat(pool.pick(CHAT, turn(CHAT, "", 0, 1))).isEqualTo(first);
        assertThat(pool.picker.sum("epp_prefix_picks_total", "unproven_tokens")).isEqualTo(2);

        pool.pick(CHAT, turn(CHAT, "", 9, 0));
        assertThat(pool.pick(CHAT, turn(CHAT, "", 0, 2))).isNotEqualTo(first);
        assertThat(pool.picker.sum("epp_prefix_picks_total", "\"precise\"")).isEqualTo(2);
    }

    @Test
    void withoutRenderRoutesMessagesAreMatchedApproximatelyAndACheckSaysWhy() throws Exception {
        start(pod -> pod);

        assertThat(converse(MESSAGES, ""))
                .allMatch(outcome -> outcome.get("actualCachedTokens").asInt() > 0);

        assertThat(debug("checks")).contains("render_route", "/v1/messages/render answered 403", "--enable-scale-out");
        assertThat(pool.picker.sum("epp_tokenizer_open_breakers")).isZero();
    }

    @Test
    void adapterIsNotCreditedWithItsBaseModelsBlocksWhetherListedOrNot() throws Exception {
        start(pod -> pod.modelNames(List.of("m", "alias")).adapters(List.of("sql")));
        String body = turn(CHAT, "", 0, 0);
        for (Address rank : pool.pods.get(0).addresses()) {
            pool.send(rank, CHAT, body);
        }
        eventually(() -> assertThat(pool.picker.sum("epp_kv_events_total", "stored_events"))
                .isEqualTo(4));

        Map<String, Boolean> credited = new HashMap<>();
        for (String model : List.of("sql", "loaded-since", "alias")) {
            pool.pick(CHAT, body.replace("\"m\"", '"' + model + '"'));
            credited.put(
                    model,
                    JsonMapper.shared()
                                    .readTree(debug("decisions"))
                                    .at("/decisions/0/outcome/predictedCachedTokens")
                                    .asInt()
                            > 0);
        }

        assertThat(credited).isEqualTo(Map.of("sql", false, "loaded-since", false, "alias", true));
    }
}
