package io.epp.server.body.request;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Coding agents put a line that changes with each request at the start of the system prompt. */
class AttributionLineTest {
    private static final String RULES = "Follow the rules. ".repeat(40);
    private static final String USER = "{'role':'user','content':'" + "Hello. ".repeat(40) + "'}";

    private static List<Long> hashes(Api api, String template, String line, Dialect dialect) throws Exception {
        String body = template.replace("LINE", line).replace("RULES", RULES).replace("USER", USER);
        return Bodies.hashes(Bodies.PARSER.read(api, Bodies.json(body), dialect).request());
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            MESSAGES         | {'system':[{'type':'text','text':'LINE'},{'type':'text','text':'RULES'}],'messages':[USER]}
            MESSAGES         | {'system':[{'type':'text','text':'RULES'},{'type':'text','text':'LINE\\nmore'}],'messages':[USER]}
            MESSAGES         | {'system':'LINE\\nRULES','messages':[USER]}
            CHAT_COMPLETIONS | {'messages':[{'role':'system','content':'LINE\\u000aRULES'},USER]}
            CHAT_COMPLETIONS | {'messages':[{'role':'system','content':[{'type':'text','text':'LINE'},{'type':'text','text':'RULES'}]},USER]}
            RESPONSES        | {'instructions':'LINE\\nRULES','input':[USER]}
            """)
    void isLeftOutForVllmAndKeptForSglang(Api api, String template) throws Exception {
        String line = "x-anthropic-billing-header: cch=a\\\\n1;";
        List<Long> without = hashes(Api.MESSAGES, "{'system':'RULES','messages':[USER]}", "", Dialect.VLLM);

        assertThat(hashes(api, template, line, Dialect.VLLM)).isEqualTo(without);
        assertThat(hashes(api, template, line, Dialect.SGLANG))
                .isNotEqualTo(hashes(api, template, line + "2", Dialect.SGLANG));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {'messages':[{'role':'user','content':'x-anthropic-billing-header: LINE'}]}
            {'messages':[{'role':'system','content':'RULES x-anthropic-billing-header: LINE'}]}
            {'messages':[{'role':'system','content':'x-anthropic-billing-header: a\\nLINE'}]}
            """)
    void otherTextStillCounts(String template) throws Exception {
        assertThat(hashes(Api.CHAT_COMPLETIONS, template, "one", Dialect.VLLM))
                .isNotEqualTo(hashes(Api.CHAT_COMPLETIONS, template, "two", Dialect.VLLM));
    }
}
