/**
 * The entry point of the {@code epp} command.
 */
@NullMarked
package io.epp.server;

import org.jspecify.annotations.NullMarked;
