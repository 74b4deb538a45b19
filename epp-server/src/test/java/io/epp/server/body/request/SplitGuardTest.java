package io.epp.server.body.request;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.scheduling.api.SplitObstacle;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SplitGuardTest {
    private static SplitObstacle obstacle(Api api, Dialect dialect, String body) throws Exception {
        SplitObstacle byPicker = SplitGuard.obstacleIn(Bodies.read(api, body).fields(), api, dialect);
        assertThat(SplitGuard.obstacleIn(Bodies.PARSER.object(Bodies.json(body)).fields(), api, dialect))
                .as("the sidecar's view")
                .isEqualTo(byPicker);
        return byPicker;
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            COMPLETIONS      | {'prompt':'a','n':1,'best_of':null,'use_beam_search':false,'logprobs':5} |
            COMPLETIONS      | {'prompt':[1, 2, 3],'echo':true,'truncate_prompt_tokens':100} |
            COMPLETIONS      | {'prompt':[ 'a,]' ]} |
            COMPLETIONS      | {'prompt':[[1,2]],'n':1.0} |
            COMPLETIONS      | {'prompt':['a','b'],'prompt':'a'} |
            COMPLETIONS      | {'prompt':['a',''] } | BATCH
            COMPLETIONS      | {'prompt':[ [1,2] , [3] ]} | BATCH
            COMPLETIONS      | {'prompt':'a','prompt_embeds':'AA=='} | BATCH
            COMPLETIONS      | {'prompt_embeds':['AA==','AA==']} | BATCH
            COMPLETIONS      | {'prompt':'a','n':'2'} | SEVERAL_SEQUENCES
            COMPLETIONS      | {'prompt':'a','n':1,'\\u006e':10} | SEVERAL_SEQUENCES
            COMPLETIONS      | {'prompt':'a','n':1e1} | SEVERAL_SEQUENCES
            COMPLETIONS      | {'prompt':'a','best_of':2} | SEVERAL_SEQUENCES
            COMPLETIONS      | {'prompt':'a','use_beam_search':'true'} | SEVERAL_SEQUENCES
            COMPLETIONS      | {'prompt':'a','echo':true,'logprobs':0} | PROMPT_OUTPUTS
            COMPLETIONS      | {'prompt':'a','prompt_logprobs':0} | PROMPT_OUTPUTS
            COMPLETIONS      | {'prompt':'a','truncate_prompt_tokens':-1} | TRUNCATION
            CHAT_COMPLETIONS | {'logprobs':true,'top_logprobs':3,'tools':[{'n':2}],'prompt_logprobs':null} |
            CHAT_COMPLETIONS | {'n':3} | SEVERAL_SEQUENCES
            CHAT_COMPLETIONS | {'echo':true} | PROMPT_OUTPUTS
            CHAT_COMPLETIONS | {'routed_experts_prompt_start':5} | PROMPT_OUTPUTS
            RESPONSES        | {'input':['a','b'],'truncation':'disabled','tools':[{'type':'function'}],'background':true} |
            RESPONSES        | {'previous_response_id':'resp_1'} | STORED_STATE
            RESPONSES        | {'tools':[{'type':'function'},{'type':'mcp'}]} | SERVER_TOOLS
            RESPONSES        | {'truncation':'auto'} | TRUNCATION
            RESPONSES        | {'truncation':null} | TRUNCATION
            VLLM_GENERATE    | {'token_ids':[1,2],'sampling_params':{'n':1,'logprobs':1}} |
            VLLM_GENERATE    | {'sampling_params':{'n':2}} | SEVERAL_SEQUENCES
            VLLM_GENERATE    | {'sampling_params':{'prompt_logprob_token_ids':[[1]]}} | PROMPT_OUTPUTS
            """)
    void vllm(Api api, String body, SplitObstacle expected) throws Exception {
        assertThat(obstacle(api, Dialect.VLLM, body)).isEqualTo(expected);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            COMPLETIONS      | {'prompt':['a','b'],'truncate_prompt_tokens':-1} |
            COMPLETIONS      | {'prompt':'a','echo':true,'logprobs':1} | PROMPT_OUTPUTS
            CHAT_COMPLETIONS | {'n':2} | SEVERAL_SEQUENCES
            CHAT_COMPLETIONS | {'return_hidden_states':true} | PROMPT_OUTPUTS
            SGLANG_GENERATE  | {'text':['a','b'],'return_logprob':true,'logprob_start_len':[-1,-1]} |
            SGLANG_GENERATE  | {'text':'a','return_logprob':true,'logprob_start_len':0} | PROMPT_OUTPUTS
            SGLANG_GENERATE  | {'text':['a','b'],'sampling_params':[{},{'n':2}]} | SEVERAL_SEQUENCES
            SGLANG_GENERATE  | {'text':'a','session_params':{'id':'s'}} | STORED_STATE
            """)
    void sglang(Api api, String body, SplitObstacle expected) throws Exception {
        assertThat(obstacle(api, Dialect.SGLANG, body)).isEqualTo(expected);
    }

    @Test
    void batchIsSeenInABodyTooLargeToOutline() throws Exception {
        String body = "{'prompt':[[" + "1,".repeat(Outline.MAX_SLOTS) + "1],[2]]}";

        assertThat(obstacle(Api.COMPLETIONS, Dialect.VLLM, body)).isEqualTo(SplitObstacle.BATCH);
    }

    @Test
    void batchSizeIsWhatAParserCounts() throws Exception {
        var random = new Random(38900);
        List<String> prompts = List.of("''", "'a,b'", "']'", "'\\\\'", "'\\'],['", "[]", "[1 ,2]", "[ [ ] ]");
        for (int i = 0; i < 2000; i++) {
            int size = random.nextInt(6);
            String list = random.ints(size, 0, prompts.size())
                    .mapToObj(prompts::get)
                    .collect(Collectors.joining(random.nextBoolean() ? "," : " ,\n", "[ ", "]"));

            assertThat(SplitGuard.batchSize(
                            Bodies.read(Api.COMPLETIONS, "{'prompt':" + list + ",'stop':['a','b']}")
                                    .fields(),
                            Api.COMPLETIONS))
                    .as(list)
                    .isEqualTo(size);
        }
    }
}
