/** A simulated vLLM pod: the engine model in real time behind the OpenAI API, one port per rank. */
@NullMarked
package io.epp.sim.pod;

import org.jspecify.annotations.NullMarked;
