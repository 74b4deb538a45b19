/** Plays a workload through a picker or a gateway and reports what each rank served. */
@NullMarked
package io.epp.sim.load;

import org.jspecify.annotations.NullMarked;
