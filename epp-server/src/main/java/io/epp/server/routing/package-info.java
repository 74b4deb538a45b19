/** The way of one request, from its headers to the end of its response. Free of any transport. */
@NullMarked
package io.epp.server.routing;

import org.jspecify.annotations.NullMarked;
