/**
 * What is kept of each request: the decision log, per-endpoint totals and spans.
 */
@NullMarked
package io.epp.server.decisions;

import org.jspecify.annotations.NullMarked;
