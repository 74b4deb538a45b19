package io.epp.server.body;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** The members of a response that lead to a token count, as a tree. A leaf names one of the {@link UsageCounts}. */
final class UsageField {
    static final int MAX_NAME_BYTES = 32;
    /** The most objects open at once: an event, its response, the usage and its details. */
    static final int MAX_DEPTH = 4;

    private static final int NO_COUNTER = -1;

    static final UsageField USAGE = object(
            "usage",
            count("prompt_tokens", UsageCounts.PROMPT),
            count("input_tokens", UsageCounts.INPUT),
            count("completion_tokens", UsageCounts.COMPLETION),
            count("output_tokens", UsageCounts.COMPLETION),
            count("cache_read_input_tokens", UsageCounts.CACHE_READ),
            count("cache_creation_input_tokens", UsageCounts.CACHE_CREATION),
            object("prompt_tokens_details", count("cached_tokens", UsageCounts.CACHED)),
            object("input_tokens_details", count("cached_tokens", UsageCounts.CACHED)));

    static final UsageField JSON_RESPONSE = object("", USAGE);
    static final UsageField EVENT = object("", USAGE, object("response", USAGE), object("message", USAGE));

    private final byte[] name;
    private final int counter;
    private final UsageField[] members;

    private UsageField(String name, int counter, UsageField... members) {
        this.name = name.getBytes(US_ASCII);
        this.counter = counter;
        this.members = members;
    }

    private static UsageField object(String name, UsageField... members) {
        return new UsageField(name, NO_COUNTER, members);
    }

    private static UsageField count(String name, int counter) {
        return new UsageField(name, counter);
    }

    boolean isCount() {
        return counter != NO_COUNTER;
    }

    int counter() {
        return counter;
    }

    @Nullable
    UsageField member(byte[] wanted, int length) {
        for (UsageField member : members) {
            if (member.name.length == length && Arrays.equals(member.name, 0, length, wanted, 0, length)) {
                return member;
            }
        }
        return null;
    }
}
