/** One record of what each finished request has used, for billing. */
@NullMarked
package io.epp.server.usage;

import org.jspecify.annotations.NullMarked;
