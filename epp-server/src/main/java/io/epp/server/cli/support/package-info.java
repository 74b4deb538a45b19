/**
 * What the commands share: converters, flag groups and the terminal.
 */
@NullMarked
package io.epp.server.cli.support;

import org.jspecify.annotations.NullMarked;
