/** Asks the engines where they publish their KV events. */
@NullMarked
package io.epp.server.kvevents;

import org.jspecify.annotations.NullMarked;
