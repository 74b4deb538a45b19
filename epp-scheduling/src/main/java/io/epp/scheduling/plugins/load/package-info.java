/**
 * Plugins that filter and score by the engines' load and other metrics.
 */
@NullMarked
package io.epp.scheduling.plugins.load;

import org.jspecify.annotations.NullMarked;
