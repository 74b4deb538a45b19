package io.epp.server.http.disagg;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.epp.datastore.Address;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.BadBodyException;
import io.epp.server.body.request.BodyParser;
import io.epp.server.body.request.JsonObject;
import io.epp.server.http.Target;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class ConnectorTest {
    private static final String[] NAMES = {
        "max_tokens",
        "max_completion_tokens",
        "min_tokens",
        "stream",
        "stream_options",
        "model",
        "",
        "a\\\"},",
        "é",
        "n".repeat(300),
        "kv_transfer_params",
        "kv_transfer_param\\u0073",
        "bootstrap_host",
        "\\u0062ootstrap_room",
        "kv_transfer_params2"
    };
    private static final String[] SCALARS = {
        "null",
        "true",
        "0",
        "-0.10",
        "1E+2",
        "18446744073709551615",
        "9007199254740993",
        "\"\"",
        "\"},\\\\\"",
        "\"\\\"]\\u00e9😀\""
    };

    private static JsonObject read(String json) throws BadBodyException {
        return new BodyParser(100).object(json.getBytes(UTF_8));
    }

    private static JsonNode tree(ByteString json) {
        return JsonMapper.shared().readTree(json.toByteArray());
    }

    private static String any(Random random, String... choices) {
        return choices[random.nextInt(choices.length)];
    }

    private static String space(Random random) {
        return any(random, "", "", " ", "\r\n\t");
    }

    private static List<String> members(Random random, int depth) {
        return Stream.generate(() -> space(random)
                        + '"'
                        + any(random, NAMES)
                        + '"'
                        + space(random)
                        + ':'
                        + space(random)
                        + value(random, depth)
                        + space(random))
                .limit(random.nextInt(6))
                .toList();
    }

    private static String value(Random random, int depth) {
        return switch (depth > 2 ? 0 : random.nextInt(4)) {
            case 2 -> "{" + String.join(",", members(random, depth + 1)) + "}";
            case 3 -> "[" + value(random, depth + 1) + "," + value(random, depth + 1) + "]";
            default -> any(random, SCALARS);
        };
    }

    @Test
    void decodesBodyDiffersFromTheClientsOnlyInTheConnectorsFields() throws Exception {
        var random = new Random(747);
        for (int i = 0; i < 5000; i++) {
            List<String> members = members(random, 0);
            String before = space(random) + "{";
            String after = "}" + space(random);
            JsonObject original = read(before + String.join(",", members) + after);
            List<String> kept = members.stream()
                    .filter(member -> !tree(ByteString.copyFromUtf8("{" + member + "}"))
                            .propertyNames()
                            .iterator()
                            .next()
                            .matches("kv_transfer_params|bootstrap_.*"))
                    .toList();
            Function<String, String> plus = added ->
                    before + Stream.concat(kept.stream(), Stream.of(added)).collect(Collectors.joining(",")) + after;
            String transfer = "{" + String.join(",", members(random, 1)) + "}";
            JsonObject handed =
                    read("{\"id\":1,\"kv_transfer_params\":" + transfer + "}").object(LegBodies.TRANSFER);
            long room = random.nextLong() >>> 1;

            assertThat(LegBodies.forDecode(original, null).toStringUtf8())
                    .isEqualTo(before + String.join(",", kept) + after);
            assertThat(LegBodies.forDecode(original, handed).toStringUtf8())
                    .isEqualTo(plus.apply("\"kv_transfer_params\":" + transfer));
            assertThat(new SglangConnector(8998)
                            .bootstrapBody(
                                    original,
                                    Api.CHAT_COMPLETIONS,
                                    new Target(new Address("::1", 1), null, 0, null),
                                    room)
                            .toStringUtf8())
                    .isEqualTo(plus.apply(
                            "\"bootstrap_host\":\"::1\",\"bootstrap_port\":8998,\"bootstrap_room\":" + room));

            JsonNode limited = tree(NixlConnector.INSTANCE.prefillBody(
                    original, Api.CHAT_COMPLETIONS, NixlConnector.INSTANCE.askOfPrefill("")));
            assertThat(limited.get("max_tokens").asInt()).isOne();
            assertThat(limited.at("/kv_transfer_params/remote_host").isNull()).isTrue();
            assertThat(limited.propertyNames()).doesNotContain("min_tokens", "stream_options", "bootstrap_host");
            assertThat(limited.get("model")).isEqualTo(tree(original.bytes()).get("model"));
        }
    }

    @Test
    void peerInTheGenerateApisExtraArgumentsIsDroppedFromBothLegs() throws Exception {
        JsonObject body = read("{\"sampling_params\":{\"extra_args\":{\"a\":1,\"kv_transfer_params\":{}}}}");

        assertThat(LegBodies.steers(body)).isTrue();
        assertThat(LegBodies.forDecode(body, null).toStringUtf8())
                .isEqualTo("{\"sampling_params\":{\"extra_args\":{\"a\":1}}}");
        assertThat(SharedStorageConnector.INSTANCE
                        .prefillBody(body, Api.VLLM_GENERATE, SharedStorageConnector.INSTANCE.askOfPrefill(""))
                        .toStringUtf8())
                .doesNotContain("kv_transfer");
    }

    @Test
    void sglangsDecodeIsToldThePrefillRankOnlyWhereThatRankIsObeyed() throws Exception {
        var picked = new Target(new Address("127.0.0.1", 1), "3", 0, null);

        assertThat(tree(new SglangConnector(8998)
                                .bootstrapBody(
                                        read("{}"), Api.COMPLETIONS, SglangConnector.aim(picked, Api.COMPLETIONS), 1))
                        .get("disagg_prefill_dp_rank")
                        .asInt())
                .isEqualTo(3);
        assertThat(SglangConnector.aim(picked, Api.SGLANG_GENERATE).rank()).isNull();
    }

    @Test
    void bodyThatAlternatesKeptAndDroppedMembersIsPackedIntoFewBuffers() throws Exception {
        JsonObject body = read("{" + "\"\":0,\"stream\":0,".repeat(100_000) + "\"z\":1}");

        assertThat(NixlConnector.INSTANCE
                        .prefillBody(body, Api.COMPLETIONS, NixlConnector.INSTANCE.askOfPrefill(""))
                        .asReadOnlyByteBufferList())
                .hasSizeLessThan(200);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            CHAT_COMPLETIONS | { } | {"max_completion_tokens":1,"max_tokens":1,"stream":false}
            COMPLETIONS | {"max_tokens":null,"min_tokens":5,"stream":true,"stream_options":{}} | {"max_tokens":1,"stream":false}
            COMPLETIONS | {"max_completion_tokens":9} | {"max_completion_tokens":1,"max_tokens":1,"stream":false}
            MESSAGES | {"max_tokens":9,"system":"s"} | {"system":"s","max_tokens":1,"stream":false}
            MESSAGES | {"thinking":{"type":"enabled","budget_tokens":2048}} | {"max_tokens":1,"stream":false}
            MESSAGES | {"thinking":{"type":"disabled"}} | {"thinking":{"type":"disabled"},"max_tokens":1,"stream":false}
            RESPONSES | {"max_output_tokens":9,"background":true} | {"max_output_tokens":1,"store":false,"stream":false}
            VLLM_GENERATE | {"sampling_params":{"min_tokens":5,"seed":1} } | {"sampling_params":{"seed":1,"max_tokens":1} ,"stream":false}
            VLLM_GENERATE | {"sampling_params":null} | {"sampling_params":{"max_tokens":1},"stream":false}
            """)
    void prefillIsLimitedToOneTokenInEachApisOwnField(Api api, String original, String expected) throws Exception {
        assertThat(SharedStorageConnector.INSTANCE
                        .prefillBody(read(original), api, SharedStorageConnector.INSTANCE.askOfPrefill(""))
                        .toStringUtf8())
                .isEqualTo(expected);
    }
}
