package io.epp.server.body.request;

import static io.epp.server.body.request.Bodies.chat;
import static io.epp.server.body.request.Bodies.fullBlocks;
import static io.epp.server.body.request.Bodies.hashes;
import static io.epp.server.body.request.Bodies.parse;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ChatPromptTest {
    private static final String HELLO = "[{'role':'user','content':'hello'}]";

    @Test
    void shortChatIsOneTokenLongerThanTheSameCompletion() {
        String text = "'" + "x".repeat(44) + "'";

        assertThat(parse(Api.COMPLETIONS, "{'prompt':" + text + "}").prompt().tokens())
                .isEqualTo(11);
        assertThat(chat(text).prompt().tokens()).isEqualTo(12);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            CHAT_COMPLETIONS | {'messages':[{'content':[{'text':'s','type':'text'}],'role':'system'},%s]}
            CHAT_COMPLETIONS | {'tools':[],'documents':null,'messages':[{'role':'system','content':'s'},%s]}
            EMBEDDINGS       | {'messages':[{'role':'system','content':'s'},%s]}
            MESSAGES         | {'messages':[%s],'system':'s'}
            MESSAGES         | {'system':[{'type':'text','text':'s','cache_control':{'type':'x'}}],'messages':[%s]}
            RESPONSES        | {'input':'u','instructions':'s'}
            RESPONSES        | {'instructions':'s','input':[%s]}
            CONVERSATIONS    | {'items':[{'type':'message','role':'system','content':[{'text':'s'}]},%s]}
            """)
    void oneConversationHashesAlikeInEveryForm(Api api, String body) {
        String user = "{'role':'user','content':'u'}";
        var plain = parse(Api.CHAT_COMPLETIONS, "{'messages':[{'role':'system','content':'s'}," + user + "]}");

        assertThat(hashes(parse(api, body.formatted(user)))).isEqualTo(hashes(plain));
    }

    @Test
    void toolsComeFirstWhereverTheyStand() {
        String tools = "'tools':[{'name':'t','description':'" + "d".repeat(600) + "'}]";
        var first = parse(Api.CHAT_COMPLETIONS, "{'messages':" + HELLO + "," + tools + "}");
        var second = parse(Api.CHAT_COMPLETIONS, "{" + tools + ",'messages':[{'role':'user','content':'other'}]}");

        assertThat(fullBlocks(first)).hasSize(2).isEqualTo(fullBlocks(second));
        assertThat(hashes(first)).isNotEqualTo(hashes(second));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            CHAT_COMPLETIONS | 'chat_template':'%s'
            CHAT_COMPLETIONS | 'chat_template_kwargs':{'mode':'%s'}
            CHAT_COMPLETIONS | 'documents':[{'text':'%s'}]
            CHAT_COMPLETIONS | 'messages':[{'role':'%s','content':'c'}]
            CHAT_COMPLETIONS | 'messages':[{'role':'user','name':'%s','content':'c'}]
            CHAT_COMPLETIONS | 'messages':[{'role':'assistant','content':null,'tool_calls':[{'function':{'arguments':'%s'}}]}]
            CHAT_COMPLETIONS | 'messages':[{'role':'user','content':[{'type':'novel','novel':'%s'}]}]
            MESSAGES         | 'messages':[{'role':'assistant','content':[{'name':'f','input':{'city':'%s'}}]}]
            MESSAGES         | 'messages':[{'role':'user','content':[{'type':'tool_result','content':[{'text':'%s'}]}]}]
            MESSAGES         | 'messages':[{'role':'assistant','content':[{'type':'thinking','thinking':'%s'}]}]
            RESPONSES        | 'input':'u','previous_response_id':'%s'
            RESPONSES        | 'input':[{'type':'function_call','name':'f','arguments':'%s'}]
            RESPONSES        | 'input':[{'type':'function_call_output','output':'%s'}]
            RESPONSES        | 'input':[{'type':'item_reference','id':'%s'}]
            """)
    void whatTheEngineRendersChangesThePrefix(Api api, String members) {
        String body = "{'messages':" + HELLO + "," + members + "}";

        assertThat(hashes(parse(api, body.formatted("a")))).isNotEqualTo(hashes(parse(api, body.formatted("b"))));
    }

    @Test
    void longTemplateDoesNotMakeAShortPromptLong() {
        var request =
                parse(Api.CHAT_COMPLETIONS, "{'chat_template':'" + "t".repeat(9000) + "','messages':" + HELLO + "}");

        assertThat(request.prompt().tokens()).isEqualTo(4);
    }

    @Test
    void cacheControlMarkersChangeNothing() {
        String body = "{'tools':[{'name':'t'%1$s}],'messages':[{'role':'user','content':"
                + "[{'type':'text','text':'a'%1$s},{'type':'novel'%1$s,'novel':1}]}]}";

        assertThat(hashes(parse(Api.MESSAGES, body.formatted(",'cache_control':{'type':'ephemeral'}"))))
                .isEqualTo(hashes(parse(Api.MESSAGES, body.formatted(""))));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            1024 | {'type':'image_url','image_url':{'detail':'low','url':'%s'}}
            1024 | {'type':'input_image','image_url':'%s'}
            1024 | {'type':'input_image','file_id':'%s'}
            1024 | {'type':'image','source':{'type':'base64','media_type':'image/png','data':'%s'}}
            1024 | {'type':'tool_result','content':[{'type':'image','source':{'type':'url','url':'%s'}}]}
            512  | {'type':'input_audio','input_audio':{'format':'wav','data':'%s'}}
            512  | {'type':'audio_url','audio_url':{'url':'%s'}}
            4096 | {'type':'video_url','video_url':{'url':'%s'}}
            2048 | {'type':'file','file':{'file_data':'%s'}}
            2048 | {'type':'document','source':{'type':'base64','data':'%s'}}
            """)
    void mediumCountsAsAFixedEstimateOfItsOwn(int tokens, String part) {
        String data = "A/".repeat(50_000);
        var request = chat("[" + part.formatted(data + "1") + "]");

        assertThat(request.prompt().tokens()).isEqualTo(1 + tokens);
        assertThat(hashes(request))
                .isEqualTo(hashes(chat("[" + part.formatted(data.replace("/", "\\/") + "1") + "]")))
                .doesNotContainAnyElementsOf(hashes(chat("[" + part.formatted(data + "2") + "]")));
    }

    @Test
    void plainTextDocumentCountsAsItsText() {
        assertThat(hashes(chat("[{'type':'document','source':{'type':'text','data':'words'}}]")))
                .isEqualTo(hashes(chat("'words'")));
    }

    @Test
    void onlyTheFirstMediaGetTheFullEstimate() {
        var request = chat("[" + "{'image_url':'u'},".repeat(1256) + "{'text':''}]");

        assertThat(request.prompt().tokens()).isEqualTo(1 + 256 * 1024 + 1000 * 2);
    }
}
