/**
 * The prefix index that is built from the engines' own KV events.
 */
@NullMarked
package io.epp.kvevents.precise;

import org.jspecify.annotations.NullMarked;
