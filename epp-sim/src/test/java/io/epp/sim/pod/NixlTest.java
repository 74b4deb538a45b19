package io.epp.sim.pod;

import static io.epp.sim.pod.PodClient.COMPLETIONS;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;

class NixlTest {
    private static final String A = "'" + "word".repeat(200) + "'";
    private static final String B = "'" + "else".repeat(200) + "'";
    private static final String RIGHT = "the fox ";
    private static final String WRONG = SimulatedPod.WRONG_WORD.repeat(2);

    private final KvConnector nixl = KvConnector.nixl();
    private final PodSettings settings = PodSettings.builder()
            .modelNames(List.of("m"))
            .speed(1000)
            .connector(nixl)
            .build();
    private final SimulatedPod prefillPod = SimulatedPod.start(settings);
    private final SimulatedPod decodePod = SimulatedPod.start(settings);
    private final PodClient prefill = new PodClient(prefillPod.addresses().get(0));
    private final PodClient decode = new PodClient(decodePod.addresses().get(0));

    NixlTest() throws IOException {}

    @AfterEach
    void stop() {
        prefillPod.close();
        decodePod.close();
    }

    @ParameterizedTest
    @EnumSource
    void decodeLegComputesOnlyTheLastToken(GenerationApi api) throws Exception {
        String fields = "'model':'m','max_output_tokens':2,'prompt':%1$s,'input':%1$s,".formatted(A)
                + "'messages':[{'role':'user','content':" + A + "}]";

        JsonNode answer = decode.ok(api.path(), body(fields, prefill(api.path(), fields)));

        assertThat(answer.toString()).contains(RIGHT);
        assertThat(answer.hasNonNull("kv_transfer_params")).isFalse();
        var stats = decodePod.stats().get(0);
        assertThat(stats.cachedTokens()).isEqualTo(stats.promptTokens() - 1);
        assertThat(nixl.heldSequences()).isZero();
    }

    @Test
    void decodeLegReportsWhatThePrefillLegHadCached() throws Exception {
        prefill.ok(COMPLETIONS, "{'prompt':" + A + "}");

        JsonNode params = prefill(COMPLETIONS, "'prompt':" + A);

        assertThat(params.propertyNames())
                .containsExactly(
                        "do_remote_prefill",
                        "do_remote_decode",
                        "remote_block_ids",
                        "remote_engine_id",
                        "remote_request_id",
                        "remote_host",
                        "remote_port",
                        "tp_size",
                        "dcp_size",
                        "pp_size",
                        "remote_num_tokens",
                        "remote_blocks_expiry_time",
                        "transfer_mode",
                        "remote_prefill_cached_tokens");
        assertThat(params.path("remote_num_tokens").intValue()).isEqualTo(200);
        assertThat(decode.cachedTokens(COMPLETIONS, body("'prompt':" + A, params)))
                .isEqualTo(192);
    }

    @Test
    void blockIdThatPassedThroughADoubleGivesAWrongAnswer() throws Exception {
        JsonNode params = prefill(COMPLETIONS, "'prompt':" + A);
        var ids = (ArrayNode) params.at("/remote_block_ids/0");
        ids.set(1, (long) (double) ids.path(1).longValue());

        assertThat(texts(body("'prompt':" + A, params))).containsExactly(WRONG);
    }

    @Test
    void secondPromptOfABatchIsAnsweredFromTheFirstsKvUntilItLeavesTheCache() throws Exception {
        String batch = "'prompt':[" + A + "," + B + "]";
        String alone = body("'prompt':" + B, "null");

        assertThat(texts(body(batch, prefill(COMPLETIONS, batch)))).containsExactly(RIGHT, WRONG);
        assertThat(texts(alone)).containsExactly(WRONG);
        assertThat(nixl.heldSequences()).isOne();

        decode.ok("/reset_prefix_cache", "");
        assertThat(texts(alone)).containsExactly(RIGHT);
        assertThat(texts(alone)).containsExactly(RIGHT);
    }

    @Test
    void longerSecondPromptKillsTheDecodeEngine() throws Exception {
        String batch = "'prompt':['Hello there'," + B + "]";
        String split = body(batch, prefill(COMPLETIONS, batch));

        assertThat(decode.post(COMPLETIONS, split).statusCode()).isEqualTo(500);
        assertThat(decode.get("/health").statusCode()).isEqualTo(503);
        assertThat(decode.post(COMPLETIONS, "{'prompt':'Hi'}").statusCode()).isEqualTo(500);
    }

    @Test
    void severalChoicesLeaveThePrefillEngineHoldingSequences() throws Exception {
        String fields = "'n':3,'prompt':" + A;

        assertThat(texts(body(fields, prefill(COMPLETIONS, fields)))).containsExactly(RIGHT, RIGHT, RIGHT);
        assertThat(nixl.heldSequences()).isEqualTo(2);
    }

    private JsonNode prefill(String path, String fields) throws Exception {
        return prefill.ok(path, body(fields, "{'do_remote_decode':true}")).path("kv_transfer_params");
    }

    private List<String> texts(String body) throws Exception {
        return decode.ok(COMPLETIONS, body).findValuesAsString("text");
    }

    private static String body(String fields, Object transferParams) {
        return "{" + fields + ",'max_tokens':2,'kv_transfer_params':" + transferParams + "}";
    }
}
