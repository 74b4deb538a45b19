/** The front that speaks Envoy's external processing protocol. */
@NullMarked
package io.epp.server.extproc;

import org.jspecify.annotations.NullMarked;
