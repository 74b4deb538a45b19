/** The checks of the picker's inputs, which {@code epp doctor} and the running server share. */
@NullMarked
package io.epp.server.checks;

import org.jspecify.annotations.NullMarked;
