package io.epp.datastore.support;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Names the characters that text brings along when it is pasted from a web page, a chat or a word processor. They cannot be
 * seen, or pass for ASCII, but YAML takes them for part of a name or a value.
 */
final class LookAlikes {
    private static final int MAX_NAMED = 10;
    private static final Pattern COMMENT = Pattern.compile("(^|[ \\t])#");

    /** Spaces, invisible marks, dashes, curly quotes, full-width ASCII, and the mark for bytes that were not UTF-8. */
    private static final String SIGN =
            "[\\p{Z}\\p{Cf}\\p{Pd}\\p{Pi}\\p{Pf}\\x85\\u201E\\u2026\\u2212\\uFE0F\\uFF01-\\uFF5E\\uFFFD&&[^\\x00-\\x7F]]";

    /** These count only beside a Latin letter. Mu is left out, because it is how microseconds are written. */
    private static final String LETTER = "[\\p{IsCyrillic}\\p{IsGreek}&&[^\\u03BC]]";

    private static final Pattern SUSPECT =
            Pattern.compile(SIGN + "|(?<=[a-zA-Z])" + LETTER + "|" + LETTER + "(?=[a-zA-Z])");

    private LookAlikes() {}

    /** Each character is reported once, at its first line. Comments may hold anything. */
    static void report(String text, Findings findings) {
        Map<Integer, Integer> firstLines = new LinkedHashMap<>();
        Map<Integer, Integer> counts = new HashMap<>();
        List<String> lines =
                (text.startsWith("\uFEFF") ? text.substring(1) : text).lines().toList();
        for (int i = 0; i < lines.size(); i++) {
            String line = lines.get(i);
            Matcher comment = COMMENT.matcher(line);
            Matcher suspect = SUSPECT.matcher(line).region(0, comment.find() ? comment.start() : line.length());
            while (suspect.find()) {
                int character = line.codePointAt(suspect.start());
                firstLines.putIfAbsent(character, i + 1);
                counts.merge(character, 1, Integer::sum);
            }
        }
        firstLines.entrySet().stream()
                .limit(MAX_NAMED)
                .forEach(first -> findings.suspect(
                        new YamlNode("", first.getValue(), null),
                        describe(first.getKey(), counts.getOrDefault(first.getKey(), 1))));
    }

    private static String describe(int character, int count) {
        return "this line has the character U+%04X (%s)%s; if it was pasted by mistake, delete it or type it in ASCII"
                .formatted(
                        character,
                        Character.getName(character),
                        count > 1 ? ", the first of " + count + " in the file" : "");
    }
}
