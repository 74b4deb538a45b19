/**
 * What starting and stopping any part of a server needs.
 */
@NullMarked
package io.epp.server.support;

import org.jspecify.annotations.NullMarked;
