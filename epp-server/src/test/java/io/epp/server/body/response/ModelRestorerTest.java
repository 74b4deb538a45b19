package io.epp.server.body.response;

import static io.epp.server.body.request.Bodies.json;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.epp.server.body.JsonSpeller;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.Bodies;
import io.epp.server.body.request.BodyParserPropertiesTest;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.IntSupplier;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class ModelRestorerTest {
    private static final String JSON = "application/json";
    private static final String SSE = "Text/Event-Stream; charset=utf-8";
    private static final String TARGET = "org/é😀";
    private static final List<String> FRAGMENTS = List.of(
            "{",
            "}",
            "[",
            "]",
            "'",
            ":",
            ",",
            "\\",
            "\\u00",
            "\n",
            "\n\n",
            "\r",
            "data:",
            "{'model':",
            "'model':'",
            "'message':",
            "org/",
            "\n\ndata:{'model':'");

    /** In the body, {@code @} is a name to restore and {@code #} is the target in a place where it must stay. */
    record Response(String name, String contentType, String body) {
        ByteString naming(String model) {
            return bytes(body.replace("@", model).replace("#", TARGET));
        }

        @Override
        public String toString() {
            return name;
        }
    }

    static List<Response> responses() {
        return List.of(
                new Response("chat", JSON, """
                        {'choices':[{'model':'#','message':{'model':'#','content':'}]} \\'model\\':\\'#\\' \\\\',
                         'tool_calls':[{'arguments':'{\\'model\\':\\'#\\'}'}]}}],'id':'#','usage':{'model':'#'},
                         'model'\t:
                         '@','models':'#','a':'model','b':['model','#']}"""),
                new Response("escaped key", JSON, "{'m\\u006Fdel':'@','m\\u006Fde':'#','m\\u006Fdels':'#'}"),
                new Response("byte order mark", JSON, "\ufeff {'model':'@'}"),
                new Response("long", JSON, "{'id':'" + "x".repeat(1003) + "','model':'@'}"),
                new Response("streamed chat", SSE, """
                        : {'model':'#'}

                        data: {'model':'@','choices':[{'delta':{'model':'#'}}]}\r
                        \r
                        data:{'model':
                        data: '@'}

                        data: [DONE]

                        """),
                new Response("streamed responses API", SSE, """
                        event: response.created
                        data: {'response':{'metadata':{'model':'#'},'model':'@'},'item':{'model':'#'}}

                        """),
                new Response("streamed Anthropic messages", SSE, """
                        event: message_start
                        data: {'message':{'content':[{'input':{'model':'#'}}],'message':{'model':'#'},'model':'@'}}

                        """),
                new Response("broken events", SSE, """
                        data: {'model':'org/
                        data:é😀'}

                        data: {'model':'org

                        data: not JSON {'model':'#'}

                        data: {'model':'@'}

                        """),
                new Response("other names", JSON, "{'model':'#2','model':'org/','model':'','model':'#\\''}"),
                new Response("other types", JSON, "{'model':null,'a':'#','model':['#'],'model':{'model':'#'}}"),
                new Response("cut off", JSON, "{'model':'#"),
                new Response("array", JSON, "[{'model':'#'}]"),
                new Response("text labelled as JSON", JSON, "upstream refused {'model':'#'}"),
                new Response("other content type", "text/plain", "{'model':'#'}"));
    }

    @ParameterizedTest
    @MethodSource("responses")
    void onlyTheResponsesOwnModelChangesWhereverTheBodySplits(Response response) {
        for (String spelling : List.of(TARGET, "\\u006frg\\/\\u00E9\\ud83d\\uDE00")) {
            ByteString body = response.naming(spelling);
            for (int split = 0; split <= body.size(); split++) {
                var restorer = restorer(response.contentType());

                ByteString sent = restorer.accept(body.substring(0, split))
                        .concat(restorer.accept(body.substring(split)))
                        .concat(restorer.finish());

                assertThat(sent.toStringUtf8())
                        .as("split at %d", split)
                        .isEqualTo(response.naming("alias").toStringUtf8());
            }
        }
    }

    @Test
    void onlyAValueThatCouldStillMatchIsHeldBack() {
        var restorer = restorer(SSE);

        assertThat(restorer.accept(bytes("data: {'model': 'or"))).isEqualTo(bytes("data: {'model': "));
        assertThat(restorer.accept(bytes("g/é😀"))).isEmpty();
        assertThat(restorer.accept(bytes("'"))).isEqualTo(bytes("'alias'"));
        assertThat(restorer.accept(bytes("}\n\ndata: {'model':'o"))).isEqualTo(bytes("}\n\ndata: {'model':"));
        assertThat(restorer.accept(bytes("\\u01"))).isEqualTo(bytes("'o\\u01"));
        assertThat(restorer.finish()).isEmpty();
    }

    @Test
    void chunkWithNothingToRestoreIsNotCopied() {
        ByteString chunk = bytes("data: {'delta':'" + "x".repeat(5000) + "'}\n\n");

        assertThat(restorer(SSE).accept(chunk)).isSameAs(chunk);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void streamFlagDecidesOnlyWithoutAContentType(boolean stream) {
        String prefix = stream ? "data: " : "";

        assertThat(ModelRestorer.of("t", "c", "", stream).accept(bytes(prefix + "{'model':'t'}")))
                .isEqualTo(bytes(prefix + "{'model':'c'}"));
        assertThat(ModelRestorer.of("t", "c", JSON, stream).accept(bytes("{'model':'t'}")))
                .isEqualTo(bytes("{'model':'c'}"));
    }

    @Test
    void clientsNameIsEscaped() {
        assertThat(ModelRestorer.of("t", "a\"\\\n", JSON, false).accept(bytes("{'model':'t'}")))
                .isEqualTo(bytes("{'model':'a\\'\\\\\\n'}"));
    }

    @ParameterizedTest
    @ValueSource(ints = {512, 513})
    void nameIsRestoredOnlyIfTheRequestKeptItWhole(int length) {
        String request = "{'model':'" + "m".repeat(length) + "'}";
        var restorer =
                ModelRestorer.of("t", Bodies.parse(Api.COMPLETIONS, request).model(), JSON, false);

        assertThat(restorer.accept(bytes("{'model':'t'}"))).isEqualTo(bytes(length == 512 ? request : "{'model':'t'}"));
    }

    @Property(seed = "1", tries = 200)
    void anyTargetIsRestoredInAnySpellingAndAnySplit(@ForAll Random random) {
        var speller = new JsonSpeller(random);
        String target = BodyParserPropertiesTest.text(random);
        String before = "{'a':" + speller.spell(Map.of("model", target)) + "," + speller.spell("model") + ":";
        ByteString body = bytes(before + speller.spell(target).strip() + "}");

        assertThat(pass(ModelRestorer.of(target, "alias", JSON, false), body, () -> random.nextInt(20)))
                .isEqualTo(bytes(before + "'alias'}"));
    }

    @Property(seed = "2", tries = 1000)
    void anySplitOfABrokenBodyGivesTheSameOutput(@ForAll boolean events, @ForAll Random random) {
        String type = events ? SSE : JSON;
        ByteString body = jumble(random, TARGET + "'");

        assertThat(pass(restorer(type), body, () -> random.nextInt(8)))
                .isEqualTo(pass(restorer(type), body, body::size));
    }

    @Property(seed = "3", tries = 1000)
    void bytesWithoutTheTargetPassUnchanged(@ForAll boolean events, @ForAll byte[] noise, @ForAll Random random) {
        ByteString body = jumble(random, "org/é").concat(ByteString.copyFrom(noise));

        assertThat(pass(restorer(events ? SSE : JSON), body, () -> random.nextInt(8)))
                .isEqualTo(body);
    }

    /** Pieces of JSON and of events in any order, with that value often among them. */
    private static ByteString jumble(Random random, String value) {
        var text = new StringBuilder(random.nextBoolean() ? "{'model':'" : "data:{'model':'");
        for (int left = random.nextInt(40); left > 0; left--) {
            text.append(random.nextInt(4) == 0 ? value : FRAGMENTS.get(random.nextInt(FRAGMENTS.size())));
        }
        return bytes(text.toString());
    }

    private static ByteString pass(ModelRestorer restorer, ByteString body, IntSupplier chunkSize) {
        ByteString sent = ByteString.EMPTY;
        int at = 0;
        while (at < body.size()) {
            int end = Math.min(body.size(), at + chunkSize.getAsInt());
            sent = sent.concat(restorer.accept(body.substring(at, end)));
            at = end;
        }
        return sent.concat(restorer.finish());
    }

    private static ModelRestorer restorer(String contentType) {
        return ModelRestorer.of(TARGET, "alias", contentType, false);
    }

    private static ByteString bytes(String singleQuoted) {
        return ByteString.copyFrom(json(singleQuoted));
    }
}
