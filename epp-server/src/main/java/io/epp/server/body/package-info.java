/**
 * The byte-level helpers that the readers of requests and of responses share.
 */
@NullMarked
package io.epp.server.body;

import org.jspecify.annotations.NullMarked;
