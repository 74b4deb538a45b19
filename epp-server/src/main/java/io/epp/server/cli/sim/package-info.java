/**
 * The commands that use the simulator: demo, engine, load and replay.
 */
@NullMarked
package io.epp.server.cli.sim;

import org.jspecify.annotations.NullMarked;
