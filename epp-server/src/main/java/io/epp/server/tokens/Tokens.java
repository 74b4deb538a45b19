package io.epp.server.tokens;

/**
 * What a tokenizer gave for one request.
 *
 * @param keys as {@link io.epp.kvevents.TokenChain} makes them
 * @param url where they came from
 * @param isExact whether that route reads all that the request's own API does
 */
@SuppressWarnings("ArrayRecordComponent") // They are never compared.
record Tokens(long[] keys, int count, String url, boolean isExact) {}
