/** The sending side of vLLM's KV events: its msgpack forms and its ZMQ sockets. */
@NullMarked
package io.epp.sim.events;

import org.jspecify.annotations.NullMarked;
