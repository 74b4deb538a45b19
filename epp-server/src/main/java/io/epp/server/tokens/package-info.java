/** Finds the engine's tokens for a text prompt: from memory where it can, else from a tokenizer, never at a request's cost. */
@NullMarked
package io.epp.server.tokens;

import org.jspecify.annotations.NullMarked;
