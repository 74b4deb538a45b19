/**
 * The picker's own OpenAI-compatible port, for use without a gateway.
 */
@NullMarked
package io.epp.server.http.front;

import org.jspecify.annotations.NullMarked;
