/** The memory budget of requests, and the threads that work on large bodies. */
@NullMarked
package io.epp.server.memory;

import org.jspecify.annotations.NullMarked;
