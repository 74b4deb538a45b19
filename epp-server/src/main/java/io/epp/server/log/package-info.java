/** Logging: one JSON object a line. */
@NullMarked
package io.epp.server.log;

import org.jspecify.annotations.NullMarked;
