package io.epp.server.tokens;

/**
 * What a tokenizer gave for one request.
 *
 * @param keys as {@link io.epp.kvevents.TokenChain} makes them
 * @param url where they came from
 * @param fidelity how much of the request that route reads
 */
@SuppressWarnings("ArrayRecordComponent") // They are never compared.
record Tokens(long[] keys, int count, String url, Fidelity fidelity) {
    /** How far a route's tokens can be those that the engine computes with. */
    enum Fidelity {
        /** The API's own code made them. */
        RENDERED,
        /** They came from {@code /tokenize}, which reads every field of this request but may use another template. */
        TOKENIZED,
        /** They came from {@code /tokenize}, which misses a field whose effect depends on its value. */
        PARTIAL
    }
}
