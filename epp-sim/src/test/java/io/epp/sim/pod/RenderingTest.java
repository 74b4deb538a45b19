package io.epp.sim.pod;

import static io.epp.sim.pod.PodClient.json;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import java.util.List;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** Which requests make the same prompt. */
class RenderingTest {
    private static final PodSettings SETTINGS = PodSettings.builder()
            .modelNames(List.of("m"))
            .excludeToolsWhenToolChoiceNone(true)
            .build();
    private static final String HI = "{'role':'user','content':'Hi'}";
    private static final String CHAT_WITH_TOOLS = """
            'reasoning_effort':'low',
            'tools':[{'type':'function','function':{'name':'ls','description':'Lists','parameters':{'a':1}}}],
            'messages':[{'role':'system','content':'Be brief.'},{'role':'user','content':'Hi'},
              {'role':'assistant','content':'Wait',
               'tool_calls':[{'id':'c','type':'function','function':{'name':'ls','arguments':'{}'}}]},
              {'role':'tool','content':'a.txt'},{'role':'user','content':'Go on'}]""";
    private static final String MESSAGES_WITH_TOOLS = """
            'output_config':{'effort':'low'},
            'tools':[{'name':'ls','description':'Lists','input_schema':{'a':1}}],
            'system':[{'type':'text','text':'Be '},{'type':'text','text':'brief.','cache_control':{}}],
            'messages':[{'role':'user','content':'Hi'},
              {'role':'assistant','content':[{'type':'text','text':'Wait'},
                                             {'type':'tool_use','id':'c','name':'ls','input':{}}]},
              {'role':'user','content':[{'type':'tool_result','content':'a.txt'},{'type':'text','text':'Go on'}]}]""";
    private static final String RESPONSES_WITH_TOOLS = """
            'reasoning':{'effort':'low'},
            'tools':[{'type':'function','name':'ls','description':'Lists','parameters':{'a':1}}],
            'instructions':'Be brief.',
            'input':[{'role':'user','content':[{'type':'input_text','text':'Hi'}]},{'type':'reasoning'},
              {'type':'message','role':'assistant','content':[{'type':'output_text','text':'Wait'}]},
              {'type':'function_call','call_id':'c','name':'ls','arguments':'{}'},
              {'type':'function_call_output','output':'a.txt'},{'role':'user','content':'Go on'}]""";

    @Test
    void oneConversationIsOnePromptInEveryApi() throws ApiError {
        int[] chat = tokens(GenerationApi.CHAT, CHAT_WITH_TOOLS);

        assertThat(tokens(GenerationApi.MESSAGES, MESSAGES_WITH_TOOLS)).isEqualTo(chat);
        assertThat(tokens(GenerationApi.RESPONSES, RESPONSES_WITH_TOOLS)).isEqualTo(chat);
        assertThat(TokenApi.countTokens(body(MESSAGES_WITH_TOOLS), SETTINGS)
                        .path("input_tokens")
                        .intValue())
                .isEqualTo(chat.length);
    }

    /** The system prompt that is left, where $ stands for a billing line. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            CHAT      | 'messages':[{'role':'system','content':'$\\nKept'},@]                   | Kept
            CHAT      | 'messages':[{'role':'system','content':[{'text':'$'},{'text':'Kept'}]},@] | Kept
            MESSAGES  | 'system':'$\\nKept','messages':[@]                                      | Kept
            MESSAGES  | 'system':[{'type':'text','text':'$\\nLost'},{'type':'text','text':'Kept'}],'messages':[@] | Kept
            MESSAGES  | 'system':'Kept','messages':[{'role':'system','content':'$\\nLost'},@]   | Kept
            RESPONSES | 'instructions':'$\\nKept','input':[@]                                   | Kept
            MESSAGES  | 'system':[{'type':'text','text':' $'}],'messages':[@]                   | " $"
            """)
    void billingLineIsDroppedWhereVllmDropsIt(GenerationApi api, String fields, String left) throws ApiError {
        String line = "x-anthropic-billing-header: cch=1f2e";
        String expected = "'messages':[{'role':'system','content':'" + left + "'}," + HI + "]";

        assertThat(tokens(api, fields.replace("$", line).replace("@", HI)))
                .isEqualTo(tokens(GenerationApi.CHAT, expected.replace("$", line)));
    }

    @Test
    void billingLineOfAUserStays() throws ApiError {
        String chat = "'messages':[{'role':'user','content':'x-anthropic-billing-header: 1'}]";

        assertThat(tokens(GenerationApi.CHAT, chat)).isNotEqualTo(tokens(GenerationApi.CHAT, chat.replace('1', '2')));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            'reasoning_effort':'low'                    | 'chat_template_kwargs':{'reasoning_effort':'low'}
            'reasoning_effort':'none'                   | 'chat_template_kwargs':{'enable_thinking':false,'reasoning_effort':'none'}
            'documents':[{'text':'a'}]                  | 'chat_template_kwargs':{'documents':[{'text':'a'}]}
            'tools':[{'type':'a'}],'tool_choice':'none' | 'tools':null
            """)
    void tokenizeNeedsOtherFieldsThanChat(String forChat, String forTokenize) throws ApiError {
        String messages = "'messages':[" + HI + "],";
        int[] rendered = tokens(GenerationApi.CHAT, messages + forChat);

        assertThat(tokenize(messages + forChat)).isNotEqualTo(rendered);
        assertThat(tokenize(messages + forTokenize)).isEqualTo(rendered);
    }

    @Test
    void truncationKeepsThePromptsEndAndTokenizeIgnoresIt() throws ApiError {
        int[] whole = tokens(GenerationApi.CHAT, CHAT_WITH_TOOLS);
        String truncated = CHAT_WITH_TOOLS + ",'truncate_prompt_tokens':7";

        assertThat(tokens(GenerationApi.CHAT, truncated))
                .isEqualTo(Arrays.copyOfRange(whole, whole.length - 7, whole.length));
        assertThat(tokens(GenerationApi.CHAT, truncated + ",'truncation_side':'right'"))
                .isEqualTo(Arrays.copyOf(whole, 7));
        assertThat(tokens(GenerationApi.CHAT, truncated.replace(":7", ":-1"))).isEqualTo(whole);
        assertThat(tokenize(truncated)).isEqualTo(tokenize(CHAT_WITH_TOOLS));
    }

    @Property(seed = "13", tries = 500)
    void damagedRequestIsRenderedOrRefused(@ForAll GenerationApi api, @ForAll Random random) {
        JsonNode body = body("'prompt':['a',[1]],'n':2,'truncate_prompt_tokens':9,"
                + switch (api) {
                    case CHAT, COMPLETIONS -> CHAT_WITH_TOOLS;
                    case MESSAGES -> MESSAGES_WITH_TOOLS;
                    case RESPONSES -> RESPONSES_WITH_TOOLS;
                });
        damage(body, random);

        try {
            assertThat(GenerationRequest.parse(api, body, SETTINGS).promptTokens())
                    .isPositive();
        } catch (ApiError refusal) {
            assertThat(refusal.status().code()).isIn(400, 404);
        }
    }

    private static void damage(JsonNode node, Random random) {
        node.forEach(child -> damage(child, random));
        if (node.isEmpty() || random.nextInt(8) > 0) {
            return;
        }
        JsonNode other = json("[null,-1,0,1e99,true,\"\",[],{},[null],[[]]]").path(random.nextInt(10));
        int place = random.nextInt(node.size());
        if (node instanceof ArrayNode array) {
            array.set(place, other);
        } else {
            ((ObjectNode) node).set(List.copyOf(node.propertyNames()).get(place), other);
        }
    }

    private static int[] tokens(GenerationApi api, String fields) throws ApiError {
        Tokenized prompt = GenerationRequest.parse(api, body(fields), SETTINGS)
                .prompts()
                .get(0)
                .tokens();
        return prompt.ids(0, prompt.length());
    }

    private static int[] tokenize(String fields) throws ApiError {
        return json(TokenApi.tokenize(body(fields), SETTINGS).toString())
                .path("tokens")
                .valueStream()
                .mapToInt(JsonNode::intValue)
                .toArray();
    }

    private static JsonNode body(String fields) {
        return json(("{'model':'m','max_tokens':1," + fields + "}").replace('\'', '"'));
    }
}
