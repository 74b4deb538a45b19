package io.epp.server.body.request;

import static io.epp.server.body.request.Bodies.json;
import static io.epp.server.body.request.Bodies.read;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import com.google.protobuf.ByteString;
import io.epp.server.body.JsonSpeller;
import java.util.Map;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.json.JsonFactory;

class ParsedBodyTest {
    /** Field failure F15. */
    @ParameterizedTest
    @EnumSource(Api.class)
    void onlyTheModelChangesBesideALargeIntegerAndUnsortedKeys(Api api) {
        assertRewrites(api, """
                {'seed':9007199254740993, 'model' : %s ,'messages':[{'role':'user','content':'caf\\u00e9'}],
                 'tools':[{'function':{'name':'f','parameters':{'z':1.0E2,'model':'alias','a':{'max':1e400}}}}]}
                """, "'alias'");
    }

    @Test
    void lastDuplicateKeyIsReplaced() {
        assertRewrites(Api.COMPLETIONS, "{'model':'first','mod\\u0065l':%s}", "'last'");
    }

    @Test
    void emptyModelAfterAByteOrderMarkIsReplaced() {
        assertRewrites(Api.COMPLETIONS, "\ufeff{'model':%s}", "''");
    }

    @Test
    void modelLongerThanTheRequestKeepsIsReplacedWhole() {
        assertRewrites(Api.COMPLETIONS, "{'model':%s,'n':1}", "'" + "m\\'\\\\".repeat(1000) + "'");
    }

    @ParameterizedTest
    @ValueSource(strings = {"{}", "{'model':'m','model':null}", "{'a':{'model':'m'}}", "['model','m']", "{'model':'m'"})
    void bodyWithoutATopLevelStringModelCannotBeRewritten(String body) {
        ParsedBody parsed = read(Api.UNKNOWN, body);

        assertThat(parsed.namesModel()).isFalse();
        assertThatIllegalStateException().isThrownBy(() -> parsed.withModel("target"));
    }

    @Property(seed = "1", tries = 200)
    void splicedBodyEqualsTheOriginalButForTheModel(@ForAll Random random) {
        var speller = new JsonSpeller(random);
        String model = BodyParserPropertiesTest.text(random);
        String target = BodyParserPropertiesTest.text(random);
        String before = "{'a':" + speller.spell(Map.of("model", model)) + "," + speller.spell("model") + ":";
        String after = ",'prompt':" + speller.spell(model) + "}";

        ByteString spliced = read(Api.COMPLETIONS, before + speller.spell(model).strip() + after)
                .withModel(target);

        assertThat(spliced.toByteArray()).startsWith(json(before)).endsWith(json(after));
        ByteString value = spliced.substring(json(before).length, spliced.size() - json(after).length);
        try (var parser = new JsonFactory().createParser(ObjectReadContext.empty(), value.toStringUtf8())) {
            parser.nextToken();
            assertThat(parser.getString()).isEqualTo(target);
            assertThat(parser.nextToken()).isNull();
        }
    }

    private static void assertRewrites(Api api, String template, String model) {
        ParsedBody parsed = read(api, template.formatted(model));

        assertThat(parsed.namesModel()).isTrue();
        assertThat(parsed.withModel("target").toByteArray()).isEqualTo(json(template.formatted("'target'")));
    }
}
