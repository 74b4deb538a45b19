package io.epp.sim.pod;

import static io.epp.sim.pod.PodClient.CHAT;
import static io.epp.sim.pod.PodClient.COMPLETIONS;
import static io.epp.sim.pod.PodClient.json;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;

class TokenApiTest {
    private static SimulatedPod pod;
    private static PodClient client;

    @BeforeAll
    static void start() throws IOException {
        pod = SimulatedPod.start(PodSettings.builder()
                .modelNames(List.of("base", "alias"))
                .adapters(List.of("sql"))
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
    void textAndItsTokenIdsAreOnePrompt() throws Exception {
        String text = "{'prompt':'" + "née ".repeat(60) + "'}";
        JsonNode reply = client.ok("/tokenize", text);

        assertThat(reply.propertyNames()).containsExactly("count", "max_model_len", "tokens", "token_strs");
        assertThat(reply.path("tokens")).hasSize(75).hasSize(reply.path("count").intValue());
        assertThat(client.cachedTokens(COMPLETIONS, text)).isZero();
        assertThat(client.cachedTokens(COMPLETIONS, "{'prompt':" + reply.path("tokens") + "}"))
                .isEqualTo(64);
    }

    @Test
    void followUpTurnExtendsTheTokensOfTheTurnBefore() throws Exception {
        String history = "{'tools':[{'type':'function'}],'messages':[{'role':'user','content':'Hello'}";
        JsonNode first = client.ok("/tokenize", history + "]}").path("tokens");

        String next = history + ",{'role':'assistant','content':'Hi'},{'role':'user','content':'Go on'}]}";

        assertThat(client.ok("/tokenize", next).path("tokens"))
                .startsWith(first.valueStream().toArray(JsonNode[]::new))
                .isEqualTo(client.ok(CHAT + "/render", next).path("token_ids"));
        assertThat(client.ok("/tokenize", history + "],'add_generation_prompt':false}")
                        .path("tokens"))
                .hasSize(first.size() - 3);
    }

    @Test
    void renderedCompletionIsAnArrayThatKeepsTokenIds() throws Exception {
        JsonNode reply = client.ok(COMPLETIONS + "/render", "{'prompt':[[5,6],[7]],'model':'sql','cache_salt':'s'}");

        assertThat(reply).map(one -> one.path("token_ids")).containsExactly(json("[5,6]"), json("[7]"));
        assertThat(reply.at("/0/model").stringValue()).isEqualTo("sql");
        assertThat(reply.at("/0/cache_salt").stringValue()).isEqualTo("s");
        assertThat(reply.at("/0/features").isNull()).isTrue();
    }

    @Test
    void imagesHaveEqualPlaceholdersButShareNoBlocks() throws Exception {
        String chat = "{'messages':[{'role':'user','content':[{'type':'image_url','image_url':{'url':'data:,?'}}]}]}";
        String cat = chat.replace("?", "cat");
        String dog = chat.replace("?", "dog");
        JsonNode first = client.ok(CHAT + "/render", cat);
        JsonNode second = client.ok(CHAT + "/render", dog);

        assertThat(first.path("token_ids")).isEqualTo(second.path("token_ids"));
        assertThat(first.at("/features/mm_placeholders/image")).containsExactly(json("{\"offset\":2,\"length\":256}"));
        assertThat(first.at("/features/mm_hashes/image/0")).isNotEqualTo(second.at("/features/mm_hashes/image/0"));
        assertThat(List.of(
                        client.cachedTokens(CHAT, cat), client.cachedTokens(CHAT, dog), client.cachedTokens(CHAT, cat)))
                .containsExactly(0, 0, 256);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            same | 'model':'alias'    | 64
            lora | 'model':'sql'      | 0
            salt | 'cache_salt':'sql' | 0
            """)
    void onlyAnAliasSharesTheBaseModelsBlocks(String word, String field, int cached) throws Exception {
        String prompt = "{'prompt':'" + word.repeat(100) + "'";
        client.ok(COMPLETIONS, prompt + "}");

        assertThat(client.cachedTokens(COMPLETIONS, prompt + "," + field + "}")).isEqualTo(cached);
        assertThat(client.cachedTokens(COMPLETIONS, prompt + "," + field + "}")).isEqualTo(64);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            {'prompt':['a']}              | 400 | prompt as one string
            {'messages':[]}               | 400 | messages must be
            {'prompt':'a','model':'nope'} | 404 | no model named
            """)
    void badTokenizeRequestIsRefusedWithItsCause(String body, int status, String cause) throws Exception {
        var response = client.post("/tokenize", body);

        assertThat(response.statusCode()).isEqualTo(status);
        assertThat(response.body()).contains(cause);
    }

    @Test
    void floodOfMediaPartsIsRefused() throws Exception {
        var response =
                client.post("/tokenize", "{'messages':[{'role':'user','content':[" + "{},".repeat(70_000) + "{}]}]}");

        assertThat(response.body()).contains("more than 16777216 tokens");
    }
}
