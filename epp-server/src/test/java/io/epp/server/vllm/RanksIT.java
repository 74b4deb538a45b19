package io.epp.server.vllm;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import tools.jackson.databind.node.ObjectNode;

/** One port serves two ranks, and the picker chooses between them with {@code --split-engine-ranks}. */
@Order(8)
class RanksIT {
    private static final String RANK_HEADER = "x-data-parallel-rank";
    private static final Conversations CONVERSATIONS = new Conversations();

    private static Engine engine;

    @AutoClose
    private static Picker picker;

    @BeforeAll
    static void start() throws Exception {
        engine = Setup.RANKS.engines().get(0);
        picker = Picker.of(List.of(engine), Picker.Index.PRECISE);
    }

    @AfterAll
    static void summarize() throws Exception {
        CONVERSATIONS.summarize("Two ranks on one port");
    }

    @ParameterizedTest
    @EnumSource(names = {"CHAT", "COMPLETIONS", "MESSAGES_WITH_BILLING_HEADER"})
    void followUpsStayOnTheirRank(Conversation kind) throws Exception {
        CONVERSATIONS.assertFollowUpsStayAsPredicted(picker, Picker.Way.ENVOY, kind);
    }

    @Test
    void followUpsStayOnTheirRankThroughTheFront() throws Exception {
        CONVERSATIONS.assertFollowUpsStayAsPredicted(picker, Picker.Way.FRONT, Conversation.CHAT);
    }

    @ParameterizedTest
    @EnumSource
    void thePickedRankServesWhateverRankTheClientNames(Picker.Way way) throws Exception {
        Set<String> picked = new HashSet<>();
        for (int i = 0; i < 2; i++) {
            List<Long> before = served();
            Picker.Turn turn = picker.send(picker.client(way).with(RANK_HEADER, "1"), Api.CHAT, newRequest(Api.CHAT));

            assertThat(turn.endpoint()).isEqualTo(nameOf(rankThatServed(before)));
            picked.add(turn.endpoint());
        }
        assertThat(picked).hasSize(2);
    }

    /** The picker relies on this. If a new vLLM fails here, responses can be aimed at a rank like the rest. */
    @Test
    void vllmIgnoresTheRankHeaderOnResponses() throws Exception {
        Client client = engine.client.with(RANK_HEADER, "99");

        assertThat(client.ask(Api.CHAT, newRequest(Api.CHAT)).status()).isNotEqualTo(200);
        picker.awaitingEvents(
                () -> client.ask(Api.RESPONSES, newRequest(Api.RESPONSES)).succeeded());
    }

    @Test
    void aResponseIsNotCreditedToARankThatDidNotServeIt() throws Exception {
        try (Picker guessing = Picker.of(List.of(engine), Picker.Index.APPROXIMATE)) {
            for (int i = 0; i < 6; i++) {
                List<Long> before = served();
                List<Long> credited = credited(guessing);
                guessing.send(Api.RESPONSES, newRequest(Api.RESPONSES));
                int idle = 1 - rankThatServed(before);

                assertThat(credited(guessing).get(idle))
                        .as("prompt tokens of rank %d", idle)
                        .isEqualTo(credited.get(idle));
                // A request that vLLM places by itself, so that its turns and the picker's cannot fall into step.
                engine.client.ask(Api.CHAT, newRequest(Api.CHAT)).succeeded();
            }
        }
    }

    private static ObjectNode newRequest(Api api) {
        return api.request(List.of(Words.next(300)), 1);
    }

    private static String nameOf(int rank) {
        return engine.name + "-engine-" + rank;
    }

    /** The prompt tokens that the picker has counted for each rank, once no request is open. */
    private static List<Long> credited(Picker picker) throws Exception {
        eventually(() -> assertThat(picker.metrics().sum("llm_d_epp_extproc_streams_inflight"))
                .isZero());
        Map<String, Long> byName = picker.endpoints().stream()
                .collect(Collectors.toMap(
                        endpoint -> endpoint.get("name").asString(),
                        endpoint -> endpoint.get("promptTokens").asLong()));
        return List.of(byName.get(nameOf(0)), byName.get(nameOf(1)));
    }

    /** The requests that each rank has finished, by the engine's own count. */
    private static List<Long> served() throws Exception {
        MetricsPage page = engine.metrics();
        return Stream.of(0, 1)
                .map(rank -> page.sum("vllm:request_success_total", "engine=\"" + rank + "\""))
                .toList();
    }

    private static int rankThatServed(List<Long> before) throws Exception {
        eventually(() -> assertThat(served()).isNotEqualTo(before));
        return served().get(0) > before.get(0) ? 0 : 1;
    }
}
