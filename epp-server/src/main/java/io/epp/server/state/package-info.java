/** Carries the replicas' messages through Valkey or Redis. */
@NullMarked
package io.epp.server.state;

import org.jspecify.annotations.NullMarked;
