package io.epp.server.body.response;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.google.protobuf.ByteString;
import io.epp.server.body.JsonString;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** The members of a response that lead to its model, its id or to one of the {@link UsageCounts}, as a tree. */
final class ResponseField {
    /** More than any name here takes with every character escaped, so that a name cut at this length matches none. */
    static final int MAX_NAME_BYTES = 192;
    /** The most objects open at once: an event, its response, the usage and its details. */
    static final int MAX_DEPTH = 4;

    private static final int NO_COUNTER = -1;

    static final ResponseField MODEL = new ResponseField("model", NO_COUNTER);

    static final ResponseField ID = new ResponseField("id", NO_COUNTER);
    static final ResponseField USAGE = object(
            "usage",
            count("prompt_tokens", UsageCounts.PROMPT),
            count("input_tokens", UsageCounts.INPUT),
            count("completion_tokens", UsageCounts.COMPLETION),
            count("output_tokens", UsageCounts.COMPLETION),
            count("cache_read_input_tokens", UsageCounts.CACHE_READ),
            count("cache_creation_input_tokens", UsageCounts.CACHE_CREATION),
            object("prompt_tokens_details", count("cached_tokens", UsageCounts.CACHED)),
            object("input_tokens_details", count("cached_tokens", UsageCounts.CACHED)));

    static final ResponseField JSON_RESPONSE = object("", MODEL, USAGE, ID);
    static final ResponseField EVENT =
            object("", MODEL, USAGE, object("response", MODEL, USAGE, ID), object("message", MODEL, USAGE));

    private final byte[] name;
    private final JsonString spellings;
    private final int counter;
    private final ResponseField[] members;

    private ResponseField(String name, int counter, ResponseField... members) {
        this.name = name.getBytes(US_ASCII);
        spellings = new JsonString(name);
        this.counter = counter;
        this.members = members;
    }

    private static ResponseField object(String name, ResponseField... members) {
        return new ResponseField(name, NO_COUNTER, members);
    }

    private static ResponseField count(String name, int counter) {
        return new ResponseField(name, counter);
    }

    boolean isCount() {
        return counter != NO_COUNTER;
    }

    int counter() {
        return counter;
    }

    @Nullable
    ResponseField member(byte[] wanted, int length, boolean hasEscape) {
        for (ResponseField member : members) {
            if (member.isNamed(wanted, length, hasEscape)) {
                return member;
            }
        }
        return null;
    }

    private boolean isNamed(byte[] wanted, int length, boolean hasEscape) {
        return hasEscape
                ? spellings.endOfText(ByteString.copyFrom(wanted, 0, length), 0) == length
                : name.length == length && Arrays.equals(name, 0, length, wanted, 0, length);
    }
}
