package io.epp.server.vllm;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import tools.jackson.databind.node.ObjectNode;

/** The engines have an API key that the picker was not given. */
@Order(4)
class ApiKeyIT {
    @AutoClose
    private static Picker picker;

    @BeforeAll
    static void start() throws Exception {
        picker = new Picker(PoolFile.of(Setup.RENDERING.engines()), Picker.Index.PRECISE, Map.of());
    }

    @ParameterizedTest
    @EnumSource
    void aWrongKeyGetsTheEnginesRefusalAndHarmsNoOtherClient(Api api) throws Exception {
        Client engine = Setup.RENDERING.engines().get(0).client;
        for (Picker.Way way : Picker.Way.values()) {
            for (int i = 0; i < 4; i++) {
                ObjectNode request = api.request(List.of(Words.next(300)), 1);
                Answer answer =
                        picker.client(way).with("authorization", "Bearer wrong").ask(api, request);
                assertThat(answer.status()).isEqualTo(401);
                answer.assertSameAs(engine.with("authorization", "Bearer wrong").ask(api, request));
            }
        }

        // The picker has not seen this prompt, so only tokens rendered with the client's key can find it.
        String prompt = Words.next(300);
        picker.awaitingEvents(
                () -> engine.ask(api, api.request(List.of(prompt), 1)).succeeded());
        Picker.Turn turn = picker.send(api, api.request(List.of(prompt, Words.next(8), Words.next(40)), 1));

        assertThat(turn.answer().cachedTokens()).isGreaterThan(256);
        turn.assertPredictedWithinABlock();
    }

    @ParameterizedTest
    @EnumSource
    void theModelsAreListedOnlyToAClientWithTheKey(Picker.Way way) throws Exception {
        assertThat(Json.read(picker.client(way).get("/v1/models").body()).path("data"))
                .extracting(model -> model.get("id").asString())
                .contains(Setup.MODEL, Setup.ALIAS, Setup.ADAPTER);
        assertThat(picker.client(way)
                        .with("authorization", "Bearer wrong")
                        .get("/v1/models")
                        .body())
                .doesNotContain(Setup.MODEL);
    }
}
