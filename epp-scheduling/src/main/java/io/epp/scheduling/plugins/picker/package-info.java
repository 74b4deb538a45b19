/**
 * Plugins that choose among the scored candidates.
 */
@NullMarked
package io.epp.scheduling.plugins.picker;

import org.jspecify.annotations.NullMarked;
