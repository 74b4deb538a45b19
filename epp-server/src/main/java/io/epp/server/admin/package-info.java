/**
 * The metrics port: the Prometheus page, the status page and the debug routes.
 */
@NullMarked
package io.epp.server.admin;

import org.jspecify.annotations.NullMarked;
