/** Which prompt blocks each endpoint is believed to hold. */
@NullMarked
package io.epp.kvevents;

import org.jspecify.annotations.NullMarked;
