/** Picks an endpoint for a request and counts it there until the request ends. Free of any transport. */
@NullMarked
package io.epp.scheduling;

import org.jspecify.annotations.NullMarked;
