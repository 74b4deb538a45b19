package io.epp.server.vllm;

import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;

/** Makes text that no engine has seen before. Each word is one token. */
final class Words {
    private static final List<String> WORDS = List.of(("harbor window garden river mountain letter market winter "
                    + "summer bridge castle forest island doctor teacher engine silver yellow morning evening "
                    + "kitchen village station picture number animal flower pocket travel music paper water")
            .split(" "));
    private static final Random RANDOM = new Random(1);

    private Words() {}

    static String next(int count) {
        return RANDOM.ints(count, 0, WORDS.size()).mapToObj(WORDS::get).collect(Collectors.joining(" "));
    }

    /** Gives each word an id of its own, so that a longer text has the ids of a shorter one as its prefix. */
    static JsonNode tokenIds(String text) {
        return Json.read(Stream.of(text.split("\\s"))
                .map(word -> 1000 + WORDS.indexOf(word))
                .toList()
                .toString());
    }
}
