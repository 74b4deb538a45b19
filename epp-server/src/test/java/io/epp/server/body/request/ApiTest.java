package io.epp.server.body.request;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ApiTest {
    @ParameterizedTest
    @CsvSource({
        "/v1/chat/completions, CHAT_COMPLETIONS",
        "/v1/chat/completions/render, CHAT_COMPLETIONS",
        "/openai/deployments/x/chat/completions/?api-version=1, CHAT_COMPLETIONS",
        "/v1/completions, COMPLETIONS",
        "/v1/completions/render, COMPLETIONS",
        "/v1/groupchat/completions, COMPLETIONS",
        "/v1/embeddings?next=/v1/responses, EMBEDDINGS",
        "/v1/responses//, RESPONSES",
        "/v1/conversations, CONVERSATIONS",
        "/v1/images/generations, IMAGE_GENERATIONS",
        "/v1/messages?beta=true, MESSAGES",
        "/v1/messages/count_tokens, COUNT_TOKENS",
        "/inference/v1/generate, VLLM_GENERATE",
        "/generate, SGLANG_GENERATE",
        "/v1/autocompletions, UNKNOWN",
        "/v1/responses/resp_1/cancel, UNKNOWN",
        "/health?/v1/completions, UNKNOWN",
        "/, UNKNOWN",
        "'', UNKNOWN"
    })
    void longestSuffixOfWholeSegmentsDecides(String path, Api api) {
        assertThat(Api.of(path)).isEqualTo(api);
    }
}
