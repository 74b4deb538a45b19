/**
 * The way of one request without a transport: reading it, routing it and following its response.
 */
@NullMarked
package io.epp.server.request;

import org.jspecify.annotations.NullMarked;
