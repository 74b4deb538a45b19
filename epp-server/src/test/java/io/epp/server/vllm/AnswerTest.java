package io.epp.server.vllm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Shows that the suite's comparison of answers can fail. It needs no engine. */
class AnswerTest {
    private static final String WHOLE = """
            data: {"id":"a","choices":[{"index":0,"text":"one two","logprobs":{"token_logprobs":[-0.5,-1.5]}}]}
            data: {"id":"a","choices":[{"index":1,"text":"three","finish_reason":"length"}]}
            data: {"id":"a","choices":[],"usage":{"prompt_tokens":40,"prompt_tokens_details":{"cached_tokens":32}}}
            data: [DONE]
            """;

    @Test
    void idsChunksAndCacheHitsMakeNoDifference() {
        Answer inPieces = answer("""
                data: {"id":"b","choices":[{"index":0,"text":"one","logprobs":{"token_logprobs":[-0.50001]}}]}
                data: {"id":"b","choices":[{"index":1,"text":"three","finish_reason":"length"}]}
                data: {"id":"b","choices":[{"index":0,"text":" two","logprobs":{"token_logprobs":[-1.5]}}]}
                data: {"id":"b","choices":[],"usage":{"prompt_tokens":40,"prompt_tokens_details":{"cached_tokens":0}}}
                data: [DONE]
                """);

        inPieces.assertSameAs(answer(WHOLE));
        assertThat(inPieces.cachedTokens()).isZero();
        assertThat(answer(WHOLE).cachedTokens()).isEqualTo(32);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"two>too", "-1.5>-1.51", "-0.5,>", "\"index\":1>\"index\":0", "length>stop", "40>41", "[DONE]>"})
    void anyOtherChangeIsADifference(String edit) {
        String[] fromAndTo = edit.split(">", -1);
        Answer changed = answer(WHOLE.replace(fromAndTo[0], fromAndTo[1]));

        assertThatThrownBy(() -> changed.assertSameAs(answer(WHOLE))).isInstanceOf(AssertionError.class);
    }

    private static Answer answer(String body) {
        return new Answer("", 200, body);
    }
}
