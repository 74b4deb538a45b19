package io.epp.scheduling.api;

import com.dynatrace.hash4j.hashing.Hashing;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;

/**
 * What the scheduler knows of a request. It holds no prompt text.
 *
 * @param model the model or LoRA adapter that will serve it; empty if the body was not read or named none
 * @param cacheSalt the body's {@code cache_salt}, or empty
 * @param streaming whether the response will come token by token
 * @param generates whether it asks for tokens, and so could be split into prefill and decode
 * @param maxOutputTokens the body's limit, or 0 if it has none
 * @param priority its objective's; below 0 it may be shed
 * @param headers by lower-case name
 * @param handling what the engines will make of it
 */
public record Request(
        String model,
        String cacheSalt,
        Prompt prompt,
        boolean streaming,
        boolean generates,
        int maxOutputTokens,
        int priority,
        Map<String, String> headers,
        Handling handling) {
    /** A request whose body was not understood, which is routed by load alone. */
    public static final Request OPAQUE = new Request("", "", Prompt.EMPTY, false);

    public Request(
            String model,
            String cacheSalt,
            Prompt prompt,
            boolean streaming,
            boolean generates,
            int maxOutputTokens,
            int priority,
            Map<String, String> headers) {
        this(model, cacheSalt, prompt, streaming, generates, maxOutputTokens, priority, headers, Handling.plain(model));
    }

    public Request(String model, String cacheSalt, Prompt prompt, boolean streaming) {
        this(model, cacheSalt, prompt, streaming, prompt.tokens() > 0, 0, 0, Map.of());
    }

    /**
     * A hash of the model and the salt. An engine shares no cache between scopes, and a model's aliases have one scope.
     * Requests whose rank the engine chooses have scopes of their own, so that no other is drawn to a rank by a guess.
     */
    public long cacheScope() {
        var hasher = Hashing.xxh3_64();
        long scope = hasher.hashLongLongToLong(
                hasher.hashCharsToLong(handling.model().name()), hasher.hashCharsToLong(cacheSalt));
        return handling.ignoresRank() ? ~scope : scope;
    }

    /** Empty if absent. The name's case does not matter. */
    public String header(String name) {
        return headers.getOrDefault(name.toLowerCase(Locale.ROOT), "");
    }

    public Request withPrompt(Prompt other) {
        return new Request(model, cacheSalt, other, streaming, generates, maxOutputTokens, priority, headers, handling);
    }

    /** The same request with these headers too, whose names are in lower case. They take the place of its own. */
    public Request withHeaders(Map<String, String> more) {
        if (more.isEmpty()) {
            return this;
        }
        Map<String, String> all = new HashMap<>(headers);
        all.putAll(more);
        return new Request(model, cacheSalt, prompt, streaming, generates, maxOutputTokens, priority, all, handling);
    }

    /** Leaves out the headers and the salt, which may be secrets. */
    @Override
    public String toString() {
        return "a request of " + prompt.tokens() + " tokens for " + model;
    }
}
