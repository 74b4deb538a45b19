/** The command line, and the wiring of a running picker. */
@NullMarked
package io.epp.server;

import org.jspecify.annotations.NullMarked;
