package io.epp.server.body;

import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;

/** The member names that mean something in a request body. In JSON each is spelled in lower case. */
enum Key {
    ARGUMENTS,
    AUDIO_DATA,
    AUDIO_EMBEDS,
    AUDIO_URL,
    CACHE_CONTROL,
    CACHE_SALT,
    CHAT_TEMPLATE,
    CHAT_TEMPLATE_KWARGS,
    CONTENT,
    DATA,
    DOCUMENTS,
    FEATURES,
    FILE,
    FILE_DATA,
    FILE_ID,
    FILE_URL,
    FUNCTION,
    FUNCTION_CALL,
    IMAGE_DATA,
    IMAGE_EMBEDS,
    IMAGE_URL,
    INPUT,
    INPUT_AUDIO,
    INPUT_IDS,
    INSTRUCTIONS,
    ITEMS,
    MAX_COMPLETION_TOKENS,
    MAX_OUTPUT_TOKENS,
    MAX_TOKENS,
    MESSAGES,
    MODEL,
    NAME,
    OUTPUT,
    PREVIOUS_RESPONSE_ID,
    PROMPT,
    REASONING,
    REASONING_CONTENT,
    REASONING_EFFORT,
    REFUSAL,
    ROLE,
    SOURCE,
    STREAM,
    SUMMARY,
    SYSTEM,
    TEXT,
    THINKING,
    TOKEN_IDS,
    TOOL_CALLS,
    TOOLS,
    TYPE,
    URL,
    VIDEO_DATA,
    VIDEO_URL,
    /** Any name not above. */
    OTHER;

    private static final Map<String, Key> BY_NAME =
            Arrays.stream(values()).collect(Collectors.toMap(key -> key.name().toLowerCase(Locale.ROOT), key -> key));

    static final int COUNT = BY_NAME.size();

    static Key of(String name) {
        return BY_NAME.getOrDefault(name, OTHER);
    }

    /** A number below {@link #COUNT}, for use in arrays of ints. */
    @SuppressWarnings("EnumOrdinal") // It never leaves the process.
    int index() {
        return ordinal();
    }
}
