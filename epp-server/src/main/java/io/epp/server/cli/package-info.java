/**
 * The commands and their flags, which yield plain settings records.
 */
@NullMarked
package io.epp.server.cli;

import org.jspecify.annotations.NullMarked;
