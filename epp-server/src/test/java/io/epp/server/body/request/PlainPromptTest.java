package io.epp.server.body.request;

import static io.epp.server.body.request.Bodies.hashes;
import static io.epp.server.body.request.Bodies.parse;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.scheduling.api.Prompt;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PlainPromptTest {
    @ParameterizedTest
    @CsvSource({"COMPLETIONS,prompt", "EMBEDDINGS,input", "IMAGE_GENERATIONS,prompt", "SGLANG_GENERATE,text"})
    void textIsHashedAsItsUnescapedUtf8(Api api, String field) {
        byte[] text = "é/😀\n\\€".repeat(100).getBytes(UTF_8);
        Prompt expected = new Prompt.Builder().text(text, 0, text.length).build();

        var request = parse(api, "{'" + field + "':'" + "\\u00E9\\/\\ud83d\\ude00\\n\\\\€".repeat(100) + "'}");

        assertThat(request.prompt().tokens()).isEqualTo(300);
        assertThat(hashes(request)).isEqualTo(hashes(expected.sequences().get(0)));
    }

    @ParameterizedTest
    @CsvSource({"COMPLETIONS,prompt", "EMBEDDINGS,input", "VLLM_GENERATE,token_ids", "SGLANG_GENERATE,input_ids"})
    void eachIdIsOneToken(Api api, String field) {
        Prompt expected = new Prompt.Builder()
                .token(0)
                .token(128_000)
                .token(Integer.MAX_VALUE)
                .build();

        var request = parse(api, "{'" + field + "':[0, 128000 ,2147483647]}");

        assertThat(request.prompt().tokens()).isEqualTo(3);
        assertThat(hashes(request)).isEqualTo(hashes(expected.sequences().get(0)));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '`',
            value = {"'abcdefgh'|'ijkl'", "[1,2]|[3]"})
    void eachPromptOfABatchIsItsOwnSequence(String first, String second) {
        Prompt batch = parse(Api.COMPLETIONS, "{'prompt':[" + first + "," + second + "]}")
                .prompt();

        assertThat(batch.sequences()).extracting(Prompt.Sequence::tokens).containsExactly(2, 1);
        assertThat(hashes(batch.sequences().get(1)))
                .isEqualTo(hashes(parse(Api.COMPLETIONS, "{'prompt':" + second + "}")));
    }

    @Test
    void sameIdsWithOtherFeaturesAreAnotherPrefix() {
        String body = "{'token_ids':[1,2,3],'features':{'mm_hashes':{'image':['%s']}}}";

        assertThat(hashes(parse(Api.VLLM_GENERATE, body.formatted("a"))))
                .isEqualTo(hashes(parse(Api.VLLM_GENERATE, body.formatted("\\u0061"))))
                .isNotEqualTo(hashes(parse(Api.VLLM_GENERATE, body.formatted("b"))));
    }
}
