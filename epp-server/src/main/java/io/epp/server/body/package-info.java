/**
 * Reads what routing and metrics need from HTTP bodies, and splices a model name into them. No other byte changes.
 *
 * <p>A request is parsed once, into an {@code Outline} of byte offsets. Its prompt is then hashed straight from those
 * bytes, in the order in which an engine would see it, which need not be the order of the JSON. A response flows
 * through a chain of {@code ByteSink}s (gzip, server-sent events, JSON), none of which holds a chunk. The last of
 * them reports the token counts to a {@code UsageReader}, or the place of the model to a {@code ModelRestorer}.
 */
@NullMarked
package io.epp.server.body;

import org.jspecify.annotations.NullMarked;
