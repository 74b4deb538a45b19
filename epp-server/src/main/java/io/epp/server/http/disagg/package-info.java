/**
 * Runs a request's legs, with one strategy for each connector, and the sidecar that does so for a gateway.
 */
@NullMarked
package io.epp.server.http.disagg;

import org.jspecify.annotations.NullMarked;
