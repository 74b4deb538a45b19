/** The Prometheus series. Each is recorded once, under its newest name; older names are derived when scraped. */
@NullMarked
package io.epp.server.metrics;

import org.jspecify.annotations.NullMarked;
