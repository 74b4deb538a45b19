package io.epp.server.body.request;

import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.TokenStreamFactory;
import tools.jackson.core.exc.StreamConstraintsException;
import tools.jackson.core.exc.UnexpectedEndOfInputException;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.core.json.JsonReadFeature;

/** Validates a body and notes where its tokens are. It never asks for a string value, so Jackson decodes none. */
final class OutlineReader {
    private static final int BOM_BYTES = 3;

    /** Jackson decodes every key, at many times its size in memory. */
    private static final int MAX_KEY_BYTES = 1 << 20;

    private static final JsonFactory JSON = JsonFactory.builder()
            .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
            // Detection would put UTF-16 through a reader, which gives no byte offsets.
            .disable(TokenStreamFactory.Feature.CHARSET_DETECTION)
            .disable(TokenStreamFactory.Feature.FAIL_ON_SYMBOL_HASH_OVERFLOW)
            .streamReadConstraints(StreamReadConstraints.builder()
                    .maxNestingDepth(Integer.MAX_VALUE)
                    .maxStringLength(Integer.MAX_VALUE)
                    .maxNameLength(MAX_KEY_BYTES)
                    .maxNumberLength(Integer.MAX_VALUE)
                    .build())
            .build();

    private final byte[] body;
    private final int start;
    private final int maxDepth;
    private final Outline outline;

    /** By depth, where the value that is being read starts; 0 between values. */
    private final int[] valueStarts = new int[JsonText.NOTED_DEPTH + 1];

    private int depth;
    private Key topLevelKey = Key.OTHER;

    private OutlineReader(byte[] body, int maxDepth) {
        this.body = body;
        this.maxDepth = maxDepth;
        start = startsWithBom(body) ? BOM_BYTES : 0;
        outline = new Outline(body);
    }

    static Outline read(byte[] body, int maxDepth) throws BadBodyException {
        Utf8.check(body);
        return new OutlineReader(body, maxDepth).read();
    }

    private Outline read() throws BadBodyException {
        // A factory remembers the names that it has seen. A shared one would keep clients' names, of any length.
        try (JsonParser parser =
                JSON.copy().createParser(ObjectReadContext.empty(), body, start, body.length - start)) {
            try {
                do {
                    readToken(parser);
                } while (depth > 0);
                checkEnd(parser);
            } catch (JacksonException e) {
                throw explain(e, parser);
            }
        }
        return outline;
    }

    private void readToken(JsonParser parser) throws BadBodyException {
        JsonToken token = parser.nextToken();
        if (token == null) {
            throw BadBodyException.truncated(body.length);
        }
        int offset = tokenOffset(parser);
        if (depth <= JsonText.NOTED_DEPTH) {
            noteLongValue(token, offset);
        }
        if (token == JsonToken.PROPERTY_NAME) {
            Key key = Key.of(parser.currentName());
            outline.addName(offset, key);
            if (depth == 1) {
                topLevelKey = key;
            }
        } else if (token.isStructEnd()) {
            outline.close(offset);
            depth--;
        } else {
            addValue(token, offset);
        }
    }

    /** Any token ends the value before it at the same depth. */
    private void noteLongValue(JsonToken token, int offset) {
        int previous = valueStarts[depth];
        if (previous > 0 && offset - previous >= JsonText.NOTED_BYTES) {
            outline.addLongValue(previous, offset);
        }
        valueStarts[depth] = token == JsonToken.PROPERTY_NAME || token.isStructEnd() ? 0 : offset;
    }

    private void addValue(JsonToken token, int offset) throws BadBodyException {
        if (depth == 1) {
            outline.setTopLevel(topLevelKey, offset);
        }
        if (token.isStructStart()) {
            if (++depth > maxDepth) {
                throw BadBodyException.tooDeep(maxDepth, offset);
            }
            outline.open(offset);
        } else if (token == JsonToken.VALUE_NUMBER_FLOAT && isInfinityOnlyToJackson(offset)) {
            throw BadBodyException.brokenJson(offset);
        } else {
            outline.addScalar(offset);
        }
    }

    /** Python knows {@code Infinity} and {@code -Infinity}, but neither {@code INF} nor a plus sign. */
    private boolean isInfinityOnlyToJackson(int offset) {
        int unsigned = body[offset] == '-' ? offset + 1 : offset;
        return body[offset] == '+' || (body[unsigned] == 'I' && body[unsigned + 1] == 'N');
    }

    private void checkEnd(JsonParser parser) throws BadBodyException {
        if (parser.hasToken(JsonToken.END_OBJECT) || parser.hasToken(JsonToken.END_ARRAY)) {
            for (int at = tokenOffset(parser) + 1; at < body.length; at++) {
                if (body[at] != ' ' && body[at] != '\n' && body[at] != '\r' && body[at] != '\t') {
                    throw BadBodyException.trailingGarbage(at);
                }
            }
        } else if (parser.nextToken() != null) {
            // A lone string is only read to its end, and so checked, on the way to the next token.
            throw BadBodyException.trailingGarbage(tokenOffset(parser));
        }
    }

    private BadBodyException explain(JacksonException e, JsonParser parser) {
        long reached = start + parser.currentLocation().getByteOffset();
        if (e instanceof StreamConstraintsException) {
            return BadBodyException.keyTooLong(MAX_KEY_BYTES, reached);
        }
        byte last = body[body.length - 1];
        // Jackson takes a body that stops within a word or a number, or after a comma, for a mere syntax error.
        boolean stopsInside = reached >= body.length && depth > 0 && last != '}' && last != ']';
        if (stopsInside || e instanceof UnexpectedEndOfInputException) {
            return BadBodyException.truncated(body.length);
        }
        return BadBodyException.brokenJson(
                e.getLocation() == null ? reached : start + e.getLocation().getByteOffset());
    }

    private int tokenOffset(JsonParser parser) {
        return start + (int) parser.currentTokenLocation().getByteOffset();
    }

    private static boolean startsWithBom(byte[] body) {
        return body.length >= BOM_BYTES && body[0] == (byte) 0xEF && body[1] == (byte) 0xBB && body[2] == (byte) 0xBF;
    }
}
