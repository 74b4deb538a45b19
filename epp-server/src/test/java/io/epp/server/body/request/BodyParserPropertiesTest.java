package io.epp.server.body.request;

import static io.epp.server.body.request.Bodies.fullBlocks;
import static io.epp.server.body.request.Bodies.hashes;
import static io.epp.server.body.request.Bodies.json;
import static io.epp.server.body.request.Bodies.parse;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.body.JsonSpeller;
import io.epp.server.body.ReferenceJson;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Size;

public class BodyParserPropertiesTest {
    private static final int[] CHARACTERS =
            "abcdefghij  {}[],:\"\\/\n\t\b\f\r\0é€😀".codePoints().toArray();
    private static final List<Api> CHAT_APIS =
            List.of(Api.CHAT_COMPLETIONS, Api.MESSAGES, Api.RESPONSES, Api.CONVERSATIONS);

    private static final byte[] SAMPLE =
            json("{'model':'m','prompt':[[1,20],'a'],'input':'é\\u00e9😀\\n','stream':true,"
                    + "'tools':[{'a':[-1.5e3,NaN,-Infinity,null]}],'messages':[{'role':'user','content':"
                    + "[{'text':'t'},{'image_url':{'url':'u'}},{'source':{'type':'text','data':'d'}}]}]}");
    private static final byte[] JSON_BYTES = json("{}[]',:\\ \n01-+.eEu");

    @Property(seed = "1", tries = 200)
    void escapingSpacingAndKeyOrderKeepTheHashes(@ForAll Random random) {
        var speller = new JsonSpeller(random);
        Api api = CHAT_APIS.get(random.nextInt(CHAT_APIS.size()));
        Object body = body(api, text(random), turns(random));

        assertThat(hashes(parse(api, speller.spell(body)))).isEqualTo(hashes(parse(api, speller.spell(body))));
    }

    @Property(seed = "2", tries = 200)
    void appendingTurnsKeepsTheEarlierFullBlocks(@ForAll Random random) {
        var speller = new JsonSpeller(random);
        Api api = CHAT_APIS.get(random.nextInt(CHAT_APIS.size()));
        String system = text(random);
        List<Object> turns = turns(random);
        List<Object> longer =
                Stream.concat(turns.stream(), turns(random).stream()).toList();

        List<Long> earlier = fullBlocks(parse(api, speller.spell(body(api, system, turns))));
        List<Long> later = hashes(parse(api, speller.spell(body(api, system, longer))));

        assertThat(later.subList(0, earlier.size())).isEqualTo(earlier);
    }

    @Property(seed = "3", tries = 3000)
    void mutatedBodyIsRefusedExactlyWhenItIsNotJson(@ForAll Api api, @ForAll Random random) {
        byte[] body = SAMPLE.clone();
        for (int edits = 1 + random.nextInt(2); edits > 0; edits--) {
            body[random.nextInt(body.length)] =
                    random.nextBoolean() ? JSON_BYTES[random.nextInt(JSON_BYTES.length)] : (byte) random.nextInt();
        }

        assertAgreesWithReference(api, body);
    }

    @Property(seed = "4", tries = 1000)
    void randomBytesAreRefusedExactlyWhenTheyAreNotJson(@ForAll Api api, @ForAll @Size(max = 8) byte[] bytes) {
        byte[] jsonLike = new byte[bytes.length];
        for (int i = 0; i < bytes.length; i++) {
            jsonLike[i] = JSON_BYTES[Math.floorMod(bytes[i], JSON_BYTES.length)];
        }

        assertAgreesWithReference(api, bytes);
        assertAgreesWithReference(api, jsonLike);
    }

    private static void assertAgreesWithReference(Api api, byte[] body) {
        boolean accepted = true;
        try {
            Bodies.PARSER.read(api, body);
        } catch (BadBodyException e) {
            accepted = false;
        }
        assertThat(accepted).as(new String(body, UTF_8)).isEqualTo(api == Api.UNKNOWN || ReferenceJson.isValid(body));
    }

    private static Object body(Api api, String system, List<Object> turns) {
        String field = switch (api) {
            case RESPONSES -> "input";
            case CONVERSATIONS -> "items";
            default -> "messages";
        };
        var tool = new JsonSpeller.Ordered(List.of(Map.entry("name", system), Map.entry("enum", List.of(1, true))));
        return Map.of("model", "m", "tools", List.of(tool), "system", system, "instructions", system, field, turns);
    }

    private static List<Object> turns(Random random) {
        return Stream.generate(() -> turn(random)).limit(1 + random.nextInt(4)).toList();
    }

    private static Object turn(Random random) {
        String text = text(random);
        return switch (random.nextInt(5)) {
            case 0 -> Map.of("role", "user", "content", List.of(Map.of("type", "text", "text", text)));
            case 1 ->
                Map.of("role", "user", "content", List.of(Map.of("image_url", Map.of("url", text, "detail", "low"))));
            case 2 ->
                Map.of(
                        "role",
                        "assistant",
                        "tool_calls",
                        List.of(Map.of("function", Map.of("name", "f", "arguments", text))));
            case 3 -> Map.of("type", "function_call_output", "output", text);
            default -> Map.of("role", "assistant", "content", text);
        };
    }

    public static String text(Random random) {
        var text = new StringBuilder();
        random.ints(random.nextInt(600), 0, CHARACTERS.length).forEach(i -> text.appendCodePoint(CHARACTERS[i]));
        return text.toString();
    }
}
