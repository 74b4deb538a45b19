package io.epp.server.body;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;

/** Writes maps, lists and strings as JSON with single quotes, choosing escapes, spaces and key order at random. */
public final class JsonSpeller {
    private static final String SHORT_ESCAPED = "\"\\/\b\f\n\r\t";
    private static final String SHORT_ESCAPES = "\"\\/bfnrt";

    /** An object whose key order the engine keeps, such as a tool's schema. */
    public record Ordered(List<Map.Entry<String, ?>> members) {}

    private final Random random;

    public JsonSpeller(Random random) {
        this.random = random;
    }

    public String spell(Object value) {
        return space() + bare(value) + space();
    }

    private String bare(Object value) {
        if (value instanceof Map<?, ?> map) {
            List<Map.Entry<?, ?>> members = new ArrayList<>(map.entrySet());
            // Map.of iterates differently in each JVM, which would defeat the seed.
            members.sort((a, b) -> a.getKey().toString().compareTo(b.getKey().toString()));
            Collections.shuffle(members, random);
            return object(members);
        }
        if (value instanceof Ordered ordered) {
            return object(ordered.members());
        }
        if (value instanceof List<?> list) {
            return list.stream().map(this::spell).collect(Collectors.joining(",", "[", "]"));
        }
        if (value instanceof String text) {
            return text.codePoints().mapToObj(this::character).collect(Collectors.joining("", "'", "'"));
        }
        return value.toString();
    }

    private String object(List<? extends Map.Entry<?, ?>> members) {
        return members.stream()
                .map(member -> spell(member.getKey()) + ":" + spell(member.getValue()))
                .collect(Collectors.joining(",", "{", "}"));
    }

    private String character(int codePoint) {
        boolean mustEscape = codePoint < ' ' || codePoint == '"' || codePoint == '\\';
        if (!mustEscape && random.nextInt(8) > 0) {
            return Character.toString(codePoint);
        }
        int shortForm = SHORT_ESCAPED.indexOf(codePoint);
        if (shortForm >= 0 && random.nextBoolean()) {
            return "\\" + SHORT_ESCAPES.charAt(shortForm);
        }
        String format = random.nextBoolean() ? "\\u%04x" : "\\u%04X";
        return Character.toString(codePoint).chars().mapToObj(format::formatted).collect(Collectors.joining());
    }

    private String space() {
        return List.of("", "", " ", "\r\n\t").get(random.nextInt(4));
    }
}
