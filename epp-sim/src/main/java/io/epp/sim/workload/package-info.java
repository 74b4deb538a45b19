/** Requests to play: read from a trace or generated, and rendered as OpenAI bodies. */
@NullMarked
package io.epp.sim.workload;

import org.jspecify.annotations.NullMarked;
