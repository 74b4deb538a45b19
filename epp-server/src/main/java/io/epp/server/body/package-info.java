/**
 * Reads what routing and metrics need from HTTP bodies, without changing or keeping them.
 *
 * <p>A request is parsed once, into an {@code Outline} of byte offsets. Its prompt is then hashed straight from those
 * bytes, in the order in which an engine would see it, which need not be the order of the JSON. A response flows
 * through a chain of {@code ByteSink}s (gzip, server-sent events, JSON), none of which holds a chunk.
 */
@NullMarked
package io.epp.server.body;

import org.jspecify.annotations.NullMarked;
