/**
 * All that exists once for each process: the two servers, their ports, health and draining.
 */
@NullMarked
package io.epp.server.process;

import org.jspecify.annotations.NullMarked;
