/**
 * Translates the configs and environment variables of older Go releases into today's form.
 */
@NullMarked
package io.epp.scheduling.config.legacy;

import org.jspecify.annotations.NullMarked;
