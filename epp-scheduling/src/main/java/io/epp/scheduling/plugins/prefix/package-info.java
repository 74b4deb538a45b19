/**
 * Plugins that know, or score by, how much of a prompt each endpoint has cached.
 */
@NullMarked
package io.epp.scheduling.plugins.prefix;

import org.jspecify.annotations.NullMarked;
