package io.epp.scheduling.api;

import com.dynatrace.hash4j.hashing.Hashing;

/**
 * What the scheduler knows of a request. It holds no prompt text.
 *
 * @param model the model or LoRA adapter that will serve it; empty if the body was not read or named none
 * @param cacheSalt the body's {@code cache_salt}, or empty
 * @param streaming whether the response will come token by token
 */
public record Request(String model, String cacheSalt, Prompt prompt, boolean streaming) {
    /** A request whose body was not understood, which is routed by load alone. */
    public static final Request OPAQUE = new Request("", "", Prompt.EMPTY, false);

    /** A hash of the model and the salt. An engine shares no cache between scopes. */
    public long cacheScope() {
        var hasher = Hashing.xxh3_64();
        return hasher.hashLongLongToLong(hasher.hashCharsToLong(model), hasher.hashCharsToLong(cacheSalt));
    }
}
