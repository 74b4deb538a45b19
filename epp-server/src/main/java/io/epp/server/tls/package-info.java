/** The certificate of the ext-proc port. */
@NullMarked
package io.epp.server.tls;

import org.jspecify.annotations.NullMarked;
