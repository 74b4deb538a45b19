/**
 * The plugin API. A plugin implements one or more of {@link io.epp.scheduling.api.Filter},
 * {@link io.epp.scheduling.api.Scorer}, {@link io.epp.scheduling.api.Picker},
 * {@link io.epp.scheduling.api.ProfileHandler} and this package's other interfaces, and is registered by a
 * {@link io.epp.scheduling.api.PluginProvider}.
 *
 * <p>The scheduler makes one call at a time into its plugins, so they need no locks. They must not block: every
 * other request waits.
 */
@NullMarked
package io.epp.scheduling.api;

import org.jspecify.annotations.NullMarked;
