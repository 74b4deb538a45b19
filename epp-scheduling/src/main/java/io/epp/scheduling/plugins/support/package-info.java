/**
 * Helpers that the built-in plugins share.
 */
@NullMarked
package io.epp.scheduling.plugins.support;

import org.jspecify.annotations.NullMarked;
