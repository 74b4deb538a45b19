package io.epp.server.body;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.util.regex.Pattern;

/** JSON's grammar, with Python's three extra numbers, as rewrite rules: slow, but it shares nothing with the parser. */
public final class ReferenceJson {
    private static final Pattern TOKEN = Pattern.compile("(?<space>[ \\t\\r\\n]+)"
            + "|(?<string>\"(?:[^\"\\\\\\x00-\\x1f]|\\\\[\"\\\\/bfnrt]|\\\\u\\p{XDigit}{4})*+\")"
            + "|(?<literal>true|false|null|NaN|-?Infinity|-?(?:0|[1-9]\\d*)(?:\\.\\d+)?(?:[eE][-+]?\\d+)?)"
            + "|[\\[\\]{}:,]");

    /** Over tokens in which s is a string and v any other value. */
    private static final Pattern FLAT_CONTAINER =
            Pattern.compile("\\[(?:[sv](?:,[sv])*)?]|\\{(?:s:[sv](?:,s:[sv])*)?}");

    private ReferenceJson() {}

    public static boolean isValid(byte[] body) {
        String text;
        try {
            text = UTF_8.newDecoder().decode(ByteBuffer.wrap(body)).toString();
        } catch (CharacterCodingException e) {
            return false;
        }
        var tokens = new StringBuilder();
        var token = TOKEN.matcher(text);
        for (int at = text.startsWith("\ufeff") ? 1 : 0; at < text.length(); at = token.end()) {
            if (!token.region(at, text.length()).lookingAt()) {
                return false;
            }
            if (token.group("space") == null) {
                tokens.append(
                        token.group("string") != null ? "s" : token.group("literal") != null ? "v" : token.group());
            }
        }
        String rest = tokens.toString();
        while (FLAT_CONTAINER.matcher(rest).find()) {
            rest = FLAT_CONTAINER.matcher(rest).replaceAll("v");
        }
        return rest.matches("[sv]");
    }
}
