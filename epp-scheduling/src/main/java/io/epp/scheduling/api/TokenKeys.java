package io.epp.scheduling.api;

import io.epp.kvevents.TokenChain;

/**
 * The engine's own tokens for the start of a prompt, hashed as KV events are.
 *
 * @param keys from {@link io.epp.kvevents.TokenChain}, not rooted; nobody may change them
 * @param isProven false if the tokenizer may have missed part of the request, so that only a match is evidence
 * @param covered how much of the prompt the keys stand for, in the units of {@link Prompt#tokens()}
 */
@SuppressWarnings("ArrayRecordComponent") // Thousands of values for each request; never compared.
public record TokenKeys(long[] keys, int covered, boolean isProven) {
    public TokenKeys(long[] keys, int covered) {
        this(keys, covered, true);
    }

    /** Converts a length in the units of {@link Prompt#tokens()} into the engine's own tokens. */
    public int inEngineTokens(int estimated) {
        return (int) Math.round((double) estimated * keys.length * TokenChain.STRIDE / Math.max(1, covered));
    }

    /** For a prompt whose length is counted in those very tokens. */
    public static TokenKeys exact(long[] keys) {
        return new TokenKeys(keys, keys.length * TokenChain.STRIDE);
    }
}
