package io.epp.server.vllm;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import tools.jackson.databind.node.ObjectNode;

/** Two base models, an adapter on one engine, and stored responses, in one pool. */
@Order(11)
class MixedPoolIT {
    private static final List<String> MODELS = List.of(Setup.MODEL, Setup.ALIAS, Setup.OTHER_MODEL, Setup.ADAPTER);

    @ParameterizedTest
    @EnumSource
    void noRequestIsAnswered404(Picker.Way way) throws Exception {
        try (Picker picker = Picker.of(Setup.MIXED.engines(), Picker.Index.APPROXIMATE)) {
            picker.awaitModels();
            Client client = picker.client(way);
            for (int round = 0; round < 3; round++) {
                for (String model : MODELS) {
                    for (Api api : List.of(Api.CHAT, Api.COMPLETIONS)) {
                        client.ask(api, api.request(List.of(Words.next(10)), 2).put("model", model))
                                .succeeded();
                    }
                    continueStored(client, model, round == 1);
                }
            }
            assertThat(picker.endpoints())
                    .allMatch(endpoint -> endpoint.get("requests").asInt() > 0);
            assertThat(picker.client(Picker.Way.FRONT).get("/v1/models").body()).contains(MODELS);
        }
    }

    private static void continueStored(Client client, String model, boolean streams) throws Exception {
        ObjectNode first = Api.RESPONSES
                .request(List.of(Words.next(10)), 2)
                .put("model", model)
                .put("stream", streams);
        Matcher id = Pattern.compile("\"id\": ?\"(resp_[^\"]+)")
                .matcher(client.ask(Api.RESPONSES, first).succeeded().body());
        assertThat(id.find()).isTrue();

        assertThat(client.get("/v1/responses/" + id.group(1)).statusCode()).isEqualTo(200);
        client.ask(
                        Api.RESPONSES,
                        Api.RESPONSES
                                .request(List.of(Words.next(10)), 2)
                                .put("model", model)
                                .put("previous_response_id", id.group(1)))
                .succeeded();
        assertThat(client.post("/v1/responses/" + id.group(1) + "/cancel", Json.object(""))
                        .statusCode())
                .as("cancelling a finished response")
                .isEqualTo(400);
    }
}
