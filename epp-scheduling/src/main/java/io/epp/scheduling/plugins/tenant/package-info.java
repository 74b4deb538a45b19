/** Shares tokens among tenants, caps them, and reports what they use. */
@NullMarked
package io.epp.scheduling.plugins.tenant;

import org.jspecify.annotations.NullMarked;
