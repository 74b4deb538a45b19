/**
 * Reads a request body. It is parsed once, into an {@code Outline} of byte offsets. Its prompt is then hashed straight
 * from those bytes, in the order in which an engine would see it, which need not be the order of the JSON.
 */
@NullMarked
package io.epp.server.body.request;

import org.jspecify.annotations.NullMarked;
