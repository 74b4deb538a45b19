/**
 * Plugins that tie a request to endpoints by its session, adapter, headers or labels.
 */
@NullMarked
package io.epp.scheduling.plugins.affinity;

import org.jspecify.annotations.NullMarked;
