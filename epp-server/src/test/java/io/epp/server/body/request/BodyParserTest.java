package io.epp.server.body.request;

import static io.epp.server.body.request.Bodies.hashes;
import static io.epp.server.body.request.Bodies.json;
import static io.epp.server.body.request.Bodies.parse;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class BodyParserTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        "max_tokens": 16                                | 16
        "max_tokens": 16, "max_completion_tokens": 32   | 32
        "max_output_tokens": 99999999999999999999       | 2147483647
        "max_tokens": null, "x": {"max_tokens": 5}      | 0
        "max_tokens": -1                                | 0
        """)
    void readsTheOutputLimit(String members, int limit) throws BadBodyException {
        byte[] body = ("{" + members + "}").getBytes(UTF_8);
        assertThat(new BodyParser(10).read(Api.COMPLETIONS, body).request().maxOutputTokens())
                .isEqualTo(limit);
    }

    @Test
    void readsModelSaltAndStreamFromTheTopLevelOnly() {
        var request = parse(
                Api.COMPLETIONS,
                "{'mod\\u0065l':'org\\/m','cache_salt':'s','stream':true,'x':{'model':'inner','stream':false}}");

        assertThat(request).isEqualTo(new Request("org/m", "s", Prompt.EMPTY, true));
    }

    @Test
    void lastDuplicateKeyWins() {
        var request = parse(
                Api.COMPLETIONS, "{'model':'a','prompt':'x','stream':true,'model':'b','prompt':'y','stream':null}");

        assertThat(request.model()).isEqualTo("b");
        assertThat(request.streaming()).isFalse();
        assertThat(hashes(request)).isEqualTo(hashes(parse(Api.COMPLETIONS, "{'prompt':'y'}")));
    }

    @Test
    void acceptsPythonsExtensionsToJson() {
        var request = parse(Api.COMPLETIONS, "\ufeff{'a':[NaN,Infinity,-Infinity],'model':'m','prompt':'cut \\ud83d'}");

        assertThat(request.model()).isEqualTo("m");
        assertThat(request.prompt().tokens()).isEqualTo(2);
    }

    @Test
    void keysMayBeOfAnyLengthAndHoldAnyEscape() {
        var request = parse(Api.COMPLETIONS, "{'" + "n".repeat(2 << 20) + "':1,'\\ud83d':2,'model':'m'}");

        assertThat(request.model()).isEqualTo("m");
    }

    @Test
    void stringsNamesAndNumbersMayBeVeryLong() {
        var request = parse(
                Api.COMPLETIONS,
                "{'" + "n".repeat(100_000) + "':" + "7".repeat(5000) + ",'prompt':'" + "p".repeat(24_000_000) + "'}");

        assertThat(request.prompt().tokens()).isEqualTo(6_000_000);
    }

    @Test
    void longModelAndSaltAreBoundedButStayDistinct() {
        String stem = "s".repeat(100_000);
        var first = parse(Api.COMPLETIONS, "{'model':'" + stem + "','cache_salt':'" + stem + "1'}");
        var second = parse(Api.COMPLETIONS, "{'cache_salt':'" + stem + "2'}");

        assertThat(first.model()).hasSize(512 + 17);
        assertThat(first.cacheSalt()).hasSize(512 + 17).isNotEqualTo(second.cacheSalt());
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {'prompt':secret}      | has broken JSON near byte 10
            {'prompt':'secret',}   | has broken JSON near byte 19
            {'a':INF}              | has broken JSON near byte 5
            {'a':+Infinity}        | has broken JSON near byte 5
            {'prompt':'secret      | is truncated: its JSON is unfinished at byte 17
            ``                     | is truncated: its JSON is unfinished at byte 0
            {'prompt':'a'} secret  | has trailing garbage after its JSON at byte 15
            {}{}                   | has trailing garbage after its JSON at byte 2
            """)
    void errorNamesCauseAndOffsetButNotTheBody(String body, String message) {
        assertThatThrownBy(() -> Bodies.PARSER.read(Api.COMPLETIONS, json(body)))
                .isInstanceOf(BadBodyException.class)
                .hasMessage("request body " + message)
                .hasNoCause();
    }

    @Test
    void bodyCutAnywhereIsReportedAsTruncated() {
        byte[] body = json("{'a': [true, null, -1.5e3, NaN, {}, []], 'prompt': 'é😀\\n\\u00e9'}");

        for (int length = 0; length < body.length; length++) {
            byte[] cut = Arrays.copyOf(body, length);
            assertThatThrownBy(() -> Bodies.PARSER.read(Api.COMPLETIONS, cut))
                    .hasMessageEndingWith("unfinished at byte " + length);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"\377", "\200", "\303(", "\300\200", "\340\200\200", "\355\240\200", "\364\220\200\200"})
    void invalidUtf8IsRefused(String bytes) {
        byte[] body = ("{\"prompt\":\"" + bytes + "\"}").getBytes(ISO_8859_1);

        assertThatThrownBy(() -> Bodies.PARSER.read(Api.COMPLETIONS, body))
                .hasMessage("request body has invalid UTF-8 at byte 11");
    }

    @Test
    void nestingPastTheLimitNamesTheFlag() throws BadBodyException {
        var parser = new BodyParser(3);

        assertThat(parser.read(Api.COMPLETIONS, json("{'prompt':[[1]]}"))
                        .request()
                        .prompt()
                        .tokens())
                .isEqualTo(1);
        assertThatThrownBy(() -> parser.read(Api.COMPLETIONS, json("{'prompt':[[[1]]]}")))
                .hasMessage("request body is nested deeper than 3 levels at byte 12; --max-json-depth sets the limit");
    }

    @Test
    void tenThousandLevelsDoNotOverflowTheStack() throws BadBodyException {
        String deep = "[{'content':".repeat(4998) + "'x'" + "}]".repeat(4998);
        byte[] body = json("{'tools':" + deep + ",'messages':[{'role':'user','content':[" + deep + "]}]}");

        assertThat(new BodyParser(10_000)
                        .read(Api.CHAT_COMPLETIONS, body)
                        .request()
                        .prompt()
                        .tokens())
                .isPositive();
    }

    @Test
    void bodyOfTooManyTokensIsRoutedByLoad() {
        var request = parse(Api.COMPLETIONS, "{'prompt':[" + "0,".repeat(Outline.MAX_SLOTS) + "0],'model':'m'}");

        assertThat(request).isEqualTo(new Request("m", "", Prompt.EMPTY, false));
    }

    /** Field failure F17. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            EMBEDDINGS       | 'input':[{'type':'image_url','image_url':{'url':'u'}}]
            COMPLETIONS      | 'other':1
            COMPLETIONS      | 'prompt':7
            COMPLETIONS      | 'prompt':[]
            COMPLETIONS      | 'prompt':[1,'a']
            COMPLETIONS      | 'prompt':['a',1]
            COMPLETIONS      | 'prompt':[1.5]
            COMPLETIONS      | 'prompt':[-1]
            COMPLETIONS      | 'prompt':[99999999999999999999]
            COMPLETIONS      | 'prompt':[[[1]]]
            CHAT_COMPLETIONS | 'messages':'hello'
            CHAT_COMPLETIONS | 'messages':[],'tools':[{'name':'t'}]
            CHAT_COMPLETIONS | 'messages':['hello']
            CHAT_COMPLETIONS | 'messages':[{'content':'hello'}]
            CHAT_COMPLETIONS | 'messages':[{'role':'user','content':5}]
            MESSAGES         | 'system':'s'
            RESPONSES        | 'input':{'a':1}
            COUNT_TOKENS     | 'messages':[{'role':'user','content':'hello'}]
            UNKNOWN          | 'prompt':'hello'
            """)
    void unknownShapeKeepsModelAndStreamButHasNoPrompt(Api api, String members) {
        assertThat(parse(api, "{'model':'m'," + members + ",'stream':true}"))
                .isEqualTo(new Request("m", "", Prompt.EMPTY, true));
    }

    @ParameterizedTest
    @ValueSource(strings = {"[{'model':'m'}]", "'text'", "7", "null", "{}", "{'model':7,'stream':'x','cache_salt':[]}"})
    void validJsonWithNothingReadableIsOpaqueOnEveryApi(String body) {
        for (Api api : Api.values()) {
            assertThat(parse(api, body)).isEqualTo(Request.OPAQUE);
        }
    }

    @Test
    void unknownPathNeedsNoJson() {
        assertThat(parse(Api.UNKNOWN, "--boundary\r\n")).isEqualTo(Request.OPAQUE);
    }
}
