package io.epp.server.body.request;

import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The member names that mean something in a request body. In JSON each is spelled in lower case. */
enum Key {
    ADD_GENERATION_PROMPT,
    ADD_SPECIAL_TOKENS,
    ARGUMENTS,
    AUDIO_DATA,
    AUDIO_EMBEDS,
    AUDIO_URL,
    BACKGROUND,
    BEAM_WIDTH,
    BEST_OF,
    BOOTSTRAP_HOST,
    BOOTSTRAP_PORT,
    BOOTSTRAP_ROOM,
    CACHE_CONTROL,
    CACHE_SALT,
    CHAT_TEMPLATE,
    CHAT_TEMPLATE_KWARGS,
    CONTENT,
    CONTINUE_FINAL_MESSAGE,
    CONVERSATION,
    DATA,
    DATA_PARALLEL_RANK,
    DISAGG_PREFILL_DP_RANK,
    DOCUMENTS,
    ECHO,
    EC_TRANSFER_PARAMS,
    EFFORT,
    ENCODER_URLS,
    EXTRA_ARGS,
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
    INCLUDE_REASONING,
    INPUT,
    INPUT_AUDIO,
    INPUT_EMBEDS,
    INPUT_IDS,
    INSTRUCTIONS,
    ITEMS,
    KV_ROUTER_HINT,
    KV_TRANSFER_PARAMS,
    LOGPROBS,
    LOGPROB_START_LEN,
    LORA_PATH,
    MAX_COMPLETION_TOKENS,
    MAX_OUTPUT_TOKENS,
    MAX_TOKENS,
    MESSAGES,
    MODEL,
    N,
    NAME,
    OUTPUT,
    OUTPUT_CONFIG,
    PARALLEL_TOOL_CALLS,
    PREVIOUS_INPUT_MESSAGES,
    PREVIOUS_RESPONSE_ID,
    PROMPT,
    PROMPT_EMBEDS,
    PROMPT_LOGPROBS,
    PROMPT_LOGPROB_TOKEN_IDS,
    REASONING,
    REASONING_CONTENT,
    REASONING_EFFORT,
    REFUSAL,
    RESPONSE_FORMAT,
    RETURN_HIDDEN_STATES,
    RETURN_LOGPROB,
    RETURN_ROUTED_EXPERTS,
    ROLE,
    ROUTED_DP_RANK,
    ROUTED_EXPERTS_PROMPT_START,
    SAMPLING_PARAMS,
    SESSION_PARAMS,
    SKIP_READING_PREFIX_CACHE,
    SOURCE,
    STORE,
    STREAM,
    SUMMARY,
    SYSTEM,
    TEXT,
    THINKING,
    TOKEN_IDS,
    TOOLS,
    TOOL_CALLS,
    TOOL_CHOICE,
    TRUNCATE_PROMPT_TOKENS,
    TRUNCATION,
    TRUNCATION_SIDE,
    TYPE,
    URL,
    USE_BEAM_SEARCH,
    VIDEO_DATA,
    VIDEO_URL,
    VLLM_XARGS,
    /** Any name not above. */
    OTHER;

    private static final Map<String, Key> BY_NAME =
            Arrays.stream(values()).collect(Collectors.toMap(Key::jsonName, key -> key));

    static final int COUNT = BY_NAME.size();

    /** No key is longer, even with every character escaped. */
    private static final int MAX_SPELLED_BYTES = 256;

    /** The keys by the length of their names, so that a name is matched without being decoded. */
    private static final Key[][] BY_LENGTH = IntStream.rangeClosed(0, MAX_SPELLED_BYTES)
            .mapToObj(length -> Arrays.stream(values())
                    .filter(key -> key.jsonName.length() == length)
                    .toArray(Key[]::new))
            .toArray(Key[][]::new);

    private final String jsonName = name().toLowerCase(Locale.ROOT);

    static Key of(String name) {
        return BY_NAME.getOrDefault(name, OTHER);
    }

    /** The key that a valid JSON string names. The string runs from its opening quote to just before {@code end}. */
    static Key of(byte[] json, int quote, int end, boolean hasEscape) {
        int length = end - quote - 2;
        if (length > MAX_SPELLED_BYTES) {
            return OTHER;
        }
        if (hasEscape) {
            return of(BoundedText.of(json, quote));
        }
        for (Key key : BY_LENGTH[length]) {
            if (key.isAt(json, quote + 1)) {
                return key;
            }
        }
        return OTHER;
    }

    private boolean isAt(byte[] json, int start) {
        for (int i = 0; i < jsonName.length(); i++) {
            if (json[start + i] != jsonName.charAt(i)) {
                return false;
            }
        }
        return true;
    }

    String jsonName() {
        return jsonName;
    }

    /** A number below {@link #COUNT}, for use in arrays of ints. */
    @SuppressWarnings("EnumOrdinal") // It never leaves the process.
    int index() {
        return ordinal();
    }
}
