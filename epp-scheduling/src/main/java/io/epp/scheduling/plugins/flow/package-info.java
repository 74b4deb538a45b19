/**
 * Flow control's policies: saturation, usage limits, fairness, ordering and tenants.
 */
@NullMarked
package io.epp.scheduling.plugins.flow;

import org.jspecify.annotations.NullMarked;
