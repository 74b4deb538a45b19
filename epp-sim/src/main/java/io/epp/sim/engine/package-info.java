/** A model of one vLLM engine with no thread, clock or transport, so it runs in real and in virtual time. */
@NullMarked
package io.epp.sim.engine;

import org.jspecify.annotations.NullMarked;
