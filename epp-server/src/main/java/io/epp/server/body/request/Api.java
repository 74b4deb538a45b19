package io.epp.server.body.request;

import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The kind of request, which decides where in the body its prompt is. */
public enum Api {
    CHAT_COMPLETIONS("/chat/completions", "/chat/completions/render"),
    COMPLETIONS("/completions", "/completions/render"),
    EMBEDDINGS("/embeddings"),
    RESPONSES("/responses"),
    CONVERSATIONS("/conversations"),
    IMAGE_GENERATIONS("/images/generations"),
    MESSAGES("/messages"),
    COUNT_TOKENS("/messages/count_tokens"),
    VLLM_GENERATE("/inference/v1/generate"),
    SGLANG_GENERATE("/generate"),
    UNKNOWN;

    private static final List<Api> ALL = List.of(values());
    private static final Pattern STORED_RESPONSE = Pattern.compile("^[^?]*?/responses/([^/?]++)");

    /** Each starts with a slash, so that it matches whole segments only. */
    @SuppressWarnings("ImmutableEnumChecker") // List.of is immutable.
    private final List<String> suffixes;

    Api(String... suffixes) {
        this.suffixes = List.of(suffixes);
    }

    /** Whether it generates tokens from a prompt, and so can be split into prefill and decode. */
    public boolean generates() {
        return switch (this) {
            case CHAT_COMPLETIONS, COMPLETIONS, RESPONSES, MESSAGES, VLLM_GENERATE, SGLANG_GENERATE -> true;
            default -> false;
        };
    }

    /** Whether the path asks only for a request's tokens, so that nothing is generated. */
    public static boolean onlyRenders(String path) {
        int query = path.indexOf('?');
        return (query < 0 ? path : path.substring(0, query)).contains("/render");
    }

    /** The id of the stored response that a path retrieves, cancels or deletes; empty for any other path. */
    public static String responseIdIn(String path) {
        Matcher found = path.contains("/responses/") ? STORED_RESPONSE.matcher(path) : null;
        return found != null && found.find() ? found.group(1) : "";
    }

    /** Whether errors take Anthropic's form rather than OpenAI's. */
    public boolean isAnthropic() {
        return this == MESSAGES || this == COUNT_TOKENS;
    }

    /** The API with the longest suffix of that path, whatever its query and trailing slashes. */
    public static Api of(String path) {
        int query = path.indexOf('?');
        int end = query < 0 ? path.length() : query;
        while (end > 0 && path.charAt(end - 1) == '/') {
            end--;
        }
        Api best = UNKNOWN;
        int longest = 0;
        for (Api api : ALL) {
            for (String suffix : api.suffixes) {
                if (suffix.length() > longest && path.startsWith(suffix, end - suffix.length())) {
                    best = api;
                    longest = suffix.length();
                }
            }
        }
        return best;
    }
}
