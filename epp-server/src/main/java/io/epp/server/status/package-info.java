/** The status page, and the JSON behind it. */
@NullMarked
package io.epp.server.status;

import org.jspecify.annotations.NullMarked;
