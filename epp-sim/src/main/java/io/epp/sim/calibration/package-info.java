/** Measures a live engine, and fits the simulated engine's constants to it. */
@NullMarked
package io.epp.sim.calibration;

import org.jspecify.annotations.NullMarked;
