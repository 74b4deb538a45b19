package io.epp.scheduling.api;

/**
 * The token counts that an engine reported; each is -1 where it gave none.
 *
 * @param promptTokens the whole prompt, cached tokens included, on every API
 * @param cachedTokens the part of the prompt that came from the prefix cache
 */
public record Usage(long promptTokens, long completionTokens, long cachedTokens) {}
