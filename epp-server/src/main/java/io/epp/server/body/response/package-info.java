/**
 * Reads a response as it passes. It flows through a chain of {@code ByteSink}s (gzip, server-sent events, JSON), none
 * of which holds a chunk. The last reports the token counts to a {@code UsageReader}, or the place of the model to a
 * {@code ModelRestorer}.
 */
@NullMarked
package io.epp.server.body.response;

import org.jspecify.annotations.NullMarked;
