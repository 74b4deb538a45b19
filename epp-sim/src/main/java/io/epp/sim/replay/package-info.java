/** Runs the production scheduler against simulated engines in virtual time, and compares policies. */
@NullMarked
package io.epp.sim.replay;

import org.jspecify.annotations.NullMarked;
