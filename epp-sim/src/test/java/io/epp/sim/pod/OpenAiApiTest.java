package io.epp.sim.pod;

import static io.epp.sim.pod.PodClient.CHAT;
import static io.epp.sim.pod.PodClient.COMPLETIONS;
import static io.epp.sim.pod.PodClient.json;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.sim.engine.EngineModel;
import java.io.IOException;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;

class OpenAiApiTest {
    private static final String HELLO = "'prompt':'Hello','messages':[{'role':'user','content':'Hello'}]";

    private static SimulatedPod pod;
    private static PodClient client;

    @BeforeAll
    static void start() throws IOException {
        pod = SimulatedPod.start(PodSettings.builder()
                .modelNames(List.of("base", "alias"))
                .engineModel(EngineModel.DENSE_8B.withKvTokens(6400))
                .scaleOut(true)
                .speed(1000)
                .build());
        client = new PodClient(pod.addresses().get(0));
    }

    @AfterAll
    static void stop() {
        pod.close();
    }

    @Test
    void completionHasTheOpenAiShape() throws Exception {
        JsonNode answer = json(client.post(COMPLETIONS, "{'model':'alias','prompt':'Hello','max_tokens':2}")
                .body());

        assertThat(answer.path("object").stringValue()).isEqualTo("text_completion");
        assertThat(answer.path("model").stringValue()).isEqualTo("base");
        assertThat(answer.path("choices")).containsExactly(json("""
                {"index":0,"text":"the fox ","logprobs":null,"finish_reason":"length",
                 "stop_reason":null,"prompt_token_ids":null,"token_ids":null}"""));
        assertThat(answer.path("usage")).isEqualTo(json("""
                {"prompt_tokens":2,"completion_tokens":2,"total_tokens":4,"prompt_tokens_details":{"cached_tokens":0}}"""));
    }

    @Test
    void chatWithoutALimitStopsByItself() throws Exception {
        JsonNode answer =
                json(client.post(CHAT, "{" + HELLO + ",'max_tokens':null}").body());

        assertThat(answer.path("object").stringValue()).isEqualTo("chat.completion");
        assertThat(answer.at("/choices/0/message/role").stringValue()).isEqualTo("assistant");
        assertThat(answer.at("/choices/0/finish_reason").stringValue()).isEqualTo("stop");
        assertThat(answer.at("/usage/completion_tokens").intValue()).isBetween(16, 128);
    }

    @Test
    void eachPromptGetsItsChoicesAndCountsOnce() throws Exception {
        JsonNode answer = client.ok(COMPLETIONS, "{'prompt':['a','b'],'n':3,'max_tokens':2}");

        assertThat(answer.findValuesAsString("index")).containsExactly("0", "1", "2", "3", "4", "5");
        assertThat(answer.at("/usage/prompt_tokens").intValue()).isEqualTo(2);
        assertThat(answer.at("/usage/completion_tokens").intValue()).isEqualTo(12);
    }

    @Test
    void messagesUsageSplitsThePromptByWhatTheCacheDid() throws Exception {
        String body = "{'model':'base','max_tokens':2,'messages':[{'role':'user','content':'%s'}]}"
                .formatted("part".repeat(95));

        JsonNode answer = client.ok(PodClient.MESSAGES, body);

        assertThat(answer.at("/content/0/text").stringValue()).isEqualTo("the fox ");
        assertThat(answer.path("usage")).isEqualTo(json("""
                {"input_tokens":36,"output_tokens":2,"cache_creation_input_tokens":64,"cache_read_input_tokens":0}"""));
    }

    @Test
    void nextTurnOfAConversationFindsItsHistoryCached() throws Exception {
        String history = "{'messages':[{'role':'user','content':'" + "turn".repeat(700) + "'}";
        client.post(CHAT, history + "]}");

        String next = ",{'role':'assistant','content':null},{'role':'user','content':[{'type':'text','text':'Go'}]}]}";
        JsonNode answer = json(client.post(CHAT, history + next).body());

        assertThat(answer.at("/usage/prompt_tokens_details/cached_tokens").intValue())
                .isEqualTo(704);
    }

    @Test
    void streamedChatSendsEachTokenThenUsageThenDone() throws Exception {
        var response = client.post(
                CHAT, "{" + HELLO + ",'max_tokens':3,'stream':true,'stream_options':{'include_usage':true}}");

        assertThat(response.headers().firstValue("content-type")).hasValue("text/event-stream; charset=utf-8");
        List<JsonNode> events = events(response.body());
        assertThat(events)
                .map(event -> event.at("/choices/0/delta").toString().replace('"', '\''))
                .containsExactly(
                        "{'role':'assistant','content':''}",
                        "{'content':'the '}",
                        "{'content':'fox '}",
                        "{'content':'ran '}",
                        "");
        assertThat(events.get(3).at("/choices/0/finish_reason").stringValue()).isEqualTo("length");
        assertThat(events.get(4).at("/usage/completion_tokens").intValue()).isEqualTo(3);
    }

    @Test
    void streamedBatchInterleavesItsChoicesAndOmitsUsageUnlessAsked() throws Exception {
        var response = client.post(COMPLETIONS, "{'prompt':['a','b'],'max_tokens':2,'stream':true}");

        assertThat(events(response.body()))
                .noneMatch(event -> event.has("usage"))
                .map(event -> event.at("/choices/0/index").intValue())
                .startsWith(0, 1)
                .containsExactlyInAnyOrder(0, 1, 0, 1);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            'abcde'         | 1 | 2
            'éé\\u00e9'     | 1 | 2
            [5,6,7]         | 1 | 3
            ['abcd','efgh'] | 2 | 2
            [[1,2],[3]]     | 2 | 3
            """)
    void everyPromptShapeIsServed(String prompt, int choices, int tokens) throws Exception {
        JsonNode answer = json(client.post(COMPLETIONS + "?trace=1", "{'prompt':" + prompt + "}")
                .body());

        assertThat(answer.path("choices")).hasSize(choices);
        assertThat(answer.at("/usage/prompt_tokens").intValue()).isEqualTo(tokens);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            completions      | 'n':1                                    | 16
            completions      | 'max_tokens':null                        | 16
            completions      | 'max_completion_tokens':3                | 16
            completions      | 'max_tokens':5.0                         | 5
            completions      | 'max_tokens':'5'                         | 5
            completions      | 'max_tokens':6398                        | 6398
            chat/completions | 'min_tokens':200                         | 200
            chat/completions | 'max_tokens':4                           | 4
            chat/completions | 'max_tokens':0,'max_completion_tokens':3 | 3
            """)
    void answerRunsToItsLimit(String path, String fields, int tokens) throws Exception {
        JsonNode answer = json(
                client.post("/v1/" + path, "{" + HELLO + "," + fields + "}").body());

        assertThat(answer.at("/usage/completion_tokens").intValue()).isEqualTo(tokens);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            completions      | 'max_tokens':0                         | 400 | max_tokens is 0 but must be positive
            chat/completions | 'max_tokens':-3,'stream':true          | 400 | max_tokens is -3 but must be positive
            chat/completions | 'max_completion_tokens':0              | 400 | max_tokens is 0 but must be positive
            completions      | 'max_tokens':6399                      | 400 | 2 tokens and max_tokens of 6399 exceed
            chat/completions | 'max_tokens':99999999999999999999999   | 400 | exceed the maximum context length
            completions      | 'max_tokens':1,'min_tokens':2          | 400 | min_tokens is 2 but must be between 0 and 1
            chat/completions | 'min_tokens':-1                        | 400 | min_tokens is -1
            completions      | 'n':0                                  | 400 | n is 0 but must be between 1 and
            chat/completions | 'truncate_prompt_tokens':-2            | 400 | leaves no token
            responses        | 'input':[{'type':'other'}]             | 400 | is not supported
            completions      | 'cache_salt':''                        | 400 | cache_salt must not be empty
            completions      | 'kv_transfer_params':[]                | 400 | kv_transfer_params must be an object
            completions/render | 'max_tokens':0                       | 400 | max_tokens is 0 but must be positive
            completions      | 'max_tokens':1.5                       | 400 | must be an integer
            chat/completions | 'max_tokens':'many'                    | 400 | must be an integer
            completions      | 'stream':[]                            | 400 | must be true or false
            completions      | 'stream_options':{'include_usage':true} | 400 | only when stream is true
            completions      | 'prompt':''                            | 400 | prompt must be
            completions      | 'prompt':[1,'a']                       | 400 | prompt must be
            chat/completions | 'messages':[]                          | 400 | messages must be
            chat/completions | 'messages':[{'content':'a'}]           | 400 | needs a role
            completions      | 'broken                                | 400 | not valid JSON
            chat/completions | 'model':'other'                        | 404 | no model named "other" is served here
            embeddings       | 'input':'a'                            | 404 | /v1/embeddings
            models           | 'n':1                                  | 405 | only GET
            """)
    void badRequestIsRefusedWithItsCause(String path, String fields, int status, String cause) throws Exception {
        var response = client.post("/v1/" + path, "{" + HELLO + "," + fields + "}");

        assertThat(response.statusCode()).isEqualTo(status);
        assertThat(json(response.body()).at("/error/code").intValue()).isEqualTo(status);
        assertThat(json(response.body()).at("/error/message").stringValue()).contains(cause);
    }

    @Test
    void promptLargerThanTheKvMemoryIsRefused() throws Exception {
        var response = client.post(COMPLETIONS, "{'prompt':'" + "long".repeat(7000) + "'}");

        JsonNode error = json(response.body()).path("error");
        assertThat(error.path("type").stringValue()).isEqualTo("BadRequestError");
        assertThat(error.path("message").stringValue()).contains("6400 tokens", "prompt of 7000 tokens");
        assertThat(response.headers().firstValue(SimulatedPod.BODY_DIGEST_HEADER))
                .isPresent();
    }

    @Test
    void largeImageIsServedAndItsBytesAreAttested() throws Exception {
        String body = """
                {"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:,%s"}}]}]}
                """.formatted("A".repeat(24 << 20));

        var response = client.post(CHAT, body);

        assertThat(response.statusCode()).isEqualTo(200);
        byte[] digest = MessageDigest.getInstance("SHA-256").digest(body.getBytes(UTF_8));
        assertThat(response.headers().firstValue(SimulatedPod.BODY_DIGEST_HEADER))
                .hasValue(HexFormat.of().formatHex(digest));
    }

    @Test
    void modelsAndHealthAreServed() throws Exception {
        assertThat(json(client.get("/v1/models").body()).path("data"))
                .map(model -> model.path("id").stringValue())
                .containsExactly("base", "alias");
        assertThat(client.get("/health").statusCode()).isEqualTo(200);
    }

    private static List<JsonNode> events(String stream) {
        assertThat(stream).endsWith("\n\ndata: [DONE]\n\n");
        return stream.lines()
                .filter(line -> line.startsWith("data: {"))
                .map(line -> json(line.substring("data: ".length())))
                .toList();
    }
}
